//! No input may make `inspect` panic, hang or use up the memory.

#![no_main]
// The modules are included by path, which spares building the whole package with sanitizers.
#![allow(dead_code, unused_imports)]

#[path = "../../src/base"]
mod base {
    pub mod version;
}
#[path = "../../src/inspect/mod.rs"]
mod inspect;
#[path = "../../src/model"]
mod model {
    pub mod facts;
    pub mod file_report;
    pub mod runs_on;
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(report) = inspect::inspect_bytes("input", bytes) {
        assert!(inspect::describe(&report).starts_with("input: "));
    }
});
