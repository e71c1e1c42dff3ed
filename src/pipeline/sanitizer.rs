//! Reads what compute-sanitizer logged.

use std::{path::Path, sync::LazyLock};

use regex::Regex;

use crate::base::files;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Sanitized {
    /// It started the command, and that came to its end.
    pub has_run: bool,
    /// The number in its summary line. Without that line it may have checked nothing.
    pub findings: Option<u64>,
    /// The first thing that it reported, be that a finding or a fault of its own.
    pub first: Option<String>,
    pub kernel: Option<String>,
    /// A file and a line, where the kernel has line information.
    pub place: Option<String>,
}

static SUMMARY: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:ERROR|RACECHECK) SUMMARY: (\d+) (?:error|hazard)").expect("a valid pattern")
});
/// `at k(int *)+0x30 in k.cu:7` from CUDA 12.2 on, and before that `at 0x30 in k.cu:7:k(int *)`.
static FRAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(concat!(
        r"\bat (?:0x[0-9a-f]+ in (?:(?<old_place>.+?:\d+):)?(?<old_kernel>.+)",
        r"|(?<kernel>.+?)\+0x[0-9a-f]+(?: in (?<place>.+:\d+))?)",
    ))
    .expect("a valid pattern")
});

impl Sanitized {
    pub(crate) fn read(record: &Path) -> Self {
        let log = files::read_plain(&record.join("sanitizer")).unwrap_or_default();
        let has_run = record.join("sanitized-code").is_file();
        Self { has_run, ..Self::parse(&String::from_utf8_lossy(&log)) }
    }

    /// Where its first finding is. Nothing, if all that it reported are troubles of its own.
    pub(crate) fn culprit(&self) -> Option<String> {
        let of_host = self.first.as_ref().is_some_and(|it| it.starts_with("Host API memory"));
        match (&self.kernel, &self.place) {
            _ if of_host => Some("a copy that the host asked for".to_owned()),
            (Some(kernel), Some(place)) => Some(format!("{kernel} at {place}")),
            (kernel, _) => kernel.clone(),
        }
    }

    fn parse(log: &str) -> Self {
        let lines = || log.lines().filter_map(|line| Some(line.strip_prefix("=========")?.trim()));
        let counts = lines().filter_map(|line| SUMMARY.captures(line)?[1].parse::<u64>().ok());
        let is_news = |line: &&str| {
            !(line.is_empty() || *line == "COMPUTE-SANITIZER" || SUMMARY.is_match(line))
        };
        let frame = lines().find_map(|line| FRAME.captures(line));
        let field = |names: [&str; 2]| {
            names.iter().find_map(|name| Some(frame.as_ref()?.name(name)?.as_str().to_owned()))
        };
        Self {
            has_run: true,
            findings: counts.reduce(u64::saturating_add),
            first: lines().find(is_news).map(str::to_owned),
            kernel: field(["kernel", "old_kernel"]),
            place: field(["place", "old_place"]),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_finding_in_no_kernel_is_told_from_the_tools_own_trouble() {
        let culprit = |first: &str| {
            Sanitized::parse(&format!("========= {first}\n========= ERROR SUMMARY: 1 error"))
                .culprit()
        };
        assert!(
            culprit("Host API memory access error at host access to 0x7f00 of size 4").is_some()
        );
        assert_eq!(culprit("Error: Device not supported. Please refer to the manual"), None);
    }

    #[test]
    fn reads_the_count_the_kernel_and_the_line_of_each_tool() {
        let overflow = "Invalid __global__ write of size 4 bytes";
        for (lines, count, kernel, place) in [
            (&["ERROR SUMMARY: 0 errors"][..], Some(0), None, None),
            (&["Error: No attachable process found."], None, None, None),
            (
                &[overflow, "    at 0xb0 in /cell/src/k.cu:8:overflow", "ERROR SUMMARY: 1 error"],
                Some(1),
                Some("overflow"),
                Some("/cell/src/k.cu:8"),
            ),
            (
                &[overflow, "    at ns::k(int *)+0x30 in k.cu:7", "ERROR SUMMARY: 32 errors"],
                Some(32),
                Some("ns::k(int *)"),
                Some("k.cu:7"),
            ),
            (
                &[
                    "Error: Race reported between Write access at 0x60 in /cell/src/k.cu:13:race",
                    "    and Read access at 0x80 in /cell/src/k.cu:14:race [4 hazards]",
                    "RACECHECK SUMMARY: 1 hazard displayed (1 error, 0 warnings)",
                ],
                Some(1),
                Some("race"),
                Some("/cell/src/k.cu:13"),
            ),
        ] {
            let log: String = lines.iter().flat_map(|line| ["========= ", line, "\n"]).collect();
            let Sanitized { findings, kernel: named, place: at, .. } = Sanitized::parse(&log);
            assert_eq!((findings, named.as_deref(), at.as_deref()), (count, kernel, place));
        }
    }
}
