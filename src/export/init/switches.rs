//! Which of a project's options to turn on, so that it builds its kernels and its tests.

use super::{
    Draft,
    reading::{Reading, Switch},
    regex, signs, sources,
    survey::Survey,
};

/// Each costs another reading of the build files.
pub(crate) const MOST_TRIED: usize = 24;

#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
enum SwitchPurpose {
    /// As `USE_CUDA`.
    Cuda,
    /// As `USE_CUDA_KERNELS`, which may well be an extra.
    SomeCuda,
    Tests,
    Examples,
}

fn purpose_of(switch: &Switch) -> Option<SwitchPurpose> {
    // As `BACKEND=cuda`.
    if switch.value.as_ref().is_some_and(|value| value.eq_ignore_ascii_case("cuda")) {
        return Some(SwitchPurpose::Cuda);
    }
    let name = switch.name.to_uppercase().replace('-', "_");
    let is_aside = regex!(
        "(^|_)(NO|NOT|DISABLE|WITHOUT|SKIP|ONLY|MULTI|CLANG|HIP|DEBUG|CLEAN|INSTALL|RUN)(_|$)"
    );
    let cuda = regex!(concat!(
        r"^([A-Z\d]+_)?((WITH|USE|ENABLE|BUILD|HAVE)_)*(CUDA|GPU)",
        r"(_(SUPPORT|BACKEND|ENABLED?|BUILD|ON))?$"
    ));
    let tests = regex!(r"^([A-Z\d]+_)?((\w+_)?(WITH|ENABLE|BUILD)_)?(UNIT_?)?TEST(S|ING)?$");
    [
        (cuda, SwitchPurpose::Cuda),
        (tests, SwitchPurpose::Tests),
        (regex!("CUDA|GPU|NVCC|NVIDIA|^ALL$"), SwitchPurpose::SomeCuda),
        (regex!("TEST|EXAMPLE|SAMPLE|BENCH|DEMO"), SwitchPurpose::Examples),
    ]
    .into_iter()
    .find(|(pattern, _)| pattern.is_match(&name) && !is_aside.is_match(&name))
    .map(|(_, purpose)| purpose)
}

/// `read` tells what the build does with some switches on, and `start` is what spells one.
pub(crate) fn choose(
    survey: &Survey,
    draft: &mut Draft,
    start: &str,
    read: impl Fn(&[Switch]) -> Reading,
) -> (Vec<Switch>, Reading) {
    let kernels = |reading: &Reading| match reading.calls_nvcc() {
        true => sources::built(survey, reading).with_kernels.len(),
        false => 0,
    };
    let (mut on, mut tried) = (Vec::new(), Vec::new());
    let mut reading = read(&on);
    while tried.len() < MOST_TRIED {
        let before = kernels(&reading);
        let untried = reading.switches.iter().filter(|switch| !tried.contains(*switch));
        let next = untried.filter_map(|switch| Some((purpose_of(switch)?, switch.clone())));
        let next = next.filter(|(purpose, _)| {
            before == 0 || [SwitchPurpose::Cuda, SwitchPurpose::Tests].contains(purpose)
        });
        let Some((purpose, switch)) = next.min_by_key(|(purpose, _)| *purpose) else { break };
        tried.push(switch.clone());
        let with_it = read(&[&on[..], std::slice::from_ref(&switch)].concat());
        let after = kernels(&with_it);
        let adds_tests =
            purpose == SwitchPurpose::Tests && !draft.makes_wheels && with_it.has_tests;
        let breaks = with_it.stop.is_some() && reading.stop.is_none();
        let mends =
            reading.stop.is_some() && with_it.stop.is_none() && purpose == SwitchPurpose::Cuda;
        let asks_for_more = breaks
            || with_it.needs_other_code && !reading.needs_other_code
            || signs::unknown_needs(&with_it).len() > signs::unknown_needs(&reading).len();
        let spelt = switch.spelt(start);
        let adds_kernels =
            !breaks && after > before && (before == 0 || purpose == SwitchPurpose::Cuda);
        // The count is the same where a build seems to compile every file either way.
        let does_as_named = purpose == SwitchPurpose::Cuda
            && switch.value.is_some()
            && after >= before.max(1)
            && with_it.possible != reading.possible
            && !asks_for_more;
        if mends || adds_kernels || does_as_named {
            draft.notes.push(format!("`{spelt}` turns the kernels on"));
        } else if adds_tests && !asks_for_more {
            draft.notes.push(format!("`{spelt}` turns the tests on"));
        } else {
            if adds_tests {
                draft.notes.push(format!(
                    "`{spelt}` would build the tests. It is left off, as they need more than the \
                     project holds"
                ));
            } else if after == 0 {
                draft.options_left_off.push(spelt);
            }
            continue;
        }
        on.push(switch);
        reading = with_it;
    }
    (on, reading)
}
