//! The single cases of a test, from the JUnit XML files that it writes.

use std::{
    collections::{BTreeMap, HashSet},
    path::PathBuf,
};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use walkdir::WalkDir;

use crate::{base::text, model::tests::CaseStatus, project::hashes::Stamp};

const LARGEST_FILE: u64 = 64 << 20;
/// CTest counts these as failed, and writes them as skipped.
const NOT_STARTED: [&str; 3] =
    ["Unable to find executable", "Required Files Missing", "Fixture dependency failed"];

pub(crate) type Cases = BTreeMap<String, CaseStatus>;

/// `testsuites` or `testsuite`, which may hold each other.
#[derive(Default, Deserialize)]
#[serde(default)]
struct JunitSuite {
    testsuite: Vec<JunitSuite>,
    testcase: Vec<JunitCase>,
    #[serde(rename = "@name")]
    name: String,
    /// Of its set-up, which belongs to no case.
    error: Vec<serde::de::IgnoredAny>,
    failure: Vec<serde::de::IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct JunitCase {
    #[serde(rename = "@name")]
    name: String,
    #[serde(rename = "@classname")]
    class: String,
    /// GoogleTest and CTest mark a disabled case only here.
    #[serde(rename = "@status")]
    status: String,
    failure: Vec<serde::de::IgnoredAny>,
    error: Vec<serde::de::IgnoredAny>,
    skipped: Vec<JunitSkip>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct JunitSkip {
    #[serde(rename = "@message")]
    message: String,
}

/// The files that a test's `results` names, as they stood before it ran.
pub(crate) struct ResultFiles {
    folder: PathBuf,
    patterns: Vec<String>,
    before: HashSet<Stamp>,
}

impl ResultFiles {
    pub(crate) fn watch(folder: PathBuf, patterns: Vec<String>) -> Result<Self> {
        let mut files = Self { folder, patterns, before: HashSet::new() };
        files.before = files.matching(&files.patterns)?.into_iter().map(|(_, it)| it).collect();
        Ok(files)
    }

    fn matching(&self, patterns: &[String]) -> Result<Vec<(PathBuf, Stamp)>> {
        let globs = text::patterns(patterns)?;
        let entries = WalkDir::new(&self.folder).follow_root_links(false).sort_by_file_name();
        let found = entries.into_iter().flatten().filter_map(|entry| {
            let name = entry.path().strip_prefix(&self.folder).ok()?;
            let file = entry
                .path()
                .symlink_metadata()
                .ok()
                .filter(|file| file.is_file() && globs.is_match(name))?;
            Some((name.to_owned(), Stamp::of(&file)))
        });
        Ok(found.collect())
    }

    /// Only from the files that the test wrote. The error is the project's fault.
    pub(crate) fn read(&self) -> Result<Cases> {
        let mut cases = Cases::new();
        for pattern in self.patterns.chunks(1) {
            let mut written = self.matching(pattern)?;
            written.retain(|(_, stamp)| !self.before.contains(stamp));
            ensure!(!written.is_empty(), "it wrote no file that matches `{}`", pattern[0]);
            for (path, stamp) in written {
                let name = path.display();
                ensure!(stamp.size() <= LARGEST_FILE, "{name} is larger than the limit of 64 MiB");
                add(&fs_err::read(self.folder.join(&path))?, &mut cases)
                    .with_context(|| format!("{name} is not JUnit XML"))?;
            }
        }
        Ok(cases)
    }
}

fn add(xml: &[u8], cases: &mut Cases) -> Result<()> {
    let (xml, _, _) = encoding_rs::UTF_8.decode(xml);
    check_shape(&xml)?;
    let mut suites = vec![quick_xml::de::from_str::<JunitSuite>(&xml)?];
    while let Some(suite) = suites.pop() {
        suites.extend(suite.testsuite);
        if !(suite.error.is_empty() && suite.failure.is_empty()) {
            cases.insert(format!("the suite {}", suite.name), CaseStatus::Failed);
        }
        for case in suite.testcase {
            let known = cases.entry(case.title()).or_insert(CaseStatus::Skipped);
            *known = case.status().max(*known);
        }
    }
    Ok(())
}

/// serde would take any root element, would stop at its end, and would recurse without limit.
fn check_shape(xml: &str) -> Result<()> {
    use quick_xml::events::Event as Xml;
    const DEEPEST: usize = 32;
    let (mut reader, mut depth, mut roots) = (quick_xml::Reader::from_str(xml), 0, 0);
    loop {
        let event = reader.read_event()?;
        if let (Xml::Start(element) | Xml::Empty(element), 0) = (&event, depth) {
            let name = element.name().into_inner();
            ensure!(["testsuites", "testsuite"].contains(&name), "it starts with <{name}>");
            roots += 1;
        }
        match event {
            Xml::Start(_) if depth == DEEPEST => bail!("it is more than {DEEPEST} elements deep"),
            Xml::Start(_) => depth += 1,
            Xml::End(_) => depth -= 1,
            Xml::Eof if depth > 0 => bail!("it is cut off"),
            Xml::Eof if roots != 1 => bail!("it holds {}", text::counted(roots, "document")),
            Xml::Eof => return Ok(()),
            _ => {}
        }
    }
}

impl JunitCase {
    fn title(&self) -> String {
        match self.class.is_empty() || self.class == self.name {
            true => self.name.clone(),
            false => format!("{}.{}", self.class, self.name),
        }
    }

    fn status(&self) -> CaseStatus {
        let could_not_start = self.skipped.iter().any(|it| NOT_STARTED.contains(&&*it.message));
        if !(self.failure.is_empty() && self.error.is_empty())
            || self.status == "fail"
            || could_not_start
        {
            CaseStatus::Failed
        } else if !self.skipped.is_empty() || ["notrun", "disabled"].contains(&&*self.status) {
            CaseStatus::Skipped
        } else {
            CaseStatus::Passed
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_that_belongs_to_no_case_or_is_written_as_a_skip_counts() {
        for inside in [
            "<testcase name='a'><skipped message='Unable to find executable'/></testcase>",
            "<error message='the set-up crashed'/>",
        ] {
            let mut cases = Cases::new();
            add(format!("<testsuite name='b'>{inside}</testsuite>").as_bytes(), &mut cases)
                .unwrap();
            assert_eq!(cases.into_values().collect::<Vec<_>>(), [CaseStatus::Failed]);
        }
    }
}
