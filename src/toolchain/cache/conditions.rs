//! All that must be so for an entry to be what a compile would give.

use std::{collections::BTreeMap, path::PathBuf};

use anyhow::{Result, ensure};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{
    outputs::Outputs,
    question::{ABSENT, Oracle, Question},
    reading::TraceReading,
    search::HeaderSearch,
    shape::{CallShape, last_component},
};
use crate::toolchain::{nvcc::NVCC, trace::TraceEvent};

#[derive(Serialize, Deserialize)]
pub(super) struct Conditions {
    /// What each of [`CallShape::names`] may be.
    names: Vec<Freedom>,
    search: HeaderSearch,
    /// The parts that the cell had. Where one is still the same, so is all that is in it.
    parts: BTreeMap<PathBuf, String>,
    /// In the compile's own order, so that checking them reads no file that it would not.
    answers: Vec<(Question, String)>,
    /// The most that the compile used, in bytes. It is no condition, but a guide for the next.
    pub memory: u64,
}

#[derive(Serialize, Deserialize)]
enum Freedom {
    Any,
    /// GCC wraps the lines of a dependency file by the length of its target.
    OfLength(usize),
    Only(String),
}

impl Conditions {
    pub(super) fn of(
        oracle: &mut Oracle,
        shape: &CallShape,
        events: &[TraceEvent],
        mut reading: TraceReading,
        outputs: &Outputs,
        memory: u64,
    ) -> Result<Self> {
        if outputs.hold(&oracle.call.folder.to_string_lossy()) {
            reading.ask(Question::WorkingFolder);
        }
        ask_about_twins(oracle, &mut reading);
        let mut answers = Vec::new();
        for (question, was_there) in &reading.questions {
            let answer = oracle.answer(question);
            let is_as_seen = was_there.is_none_or(|it| it == (answer != ABSENT));
            ensure!(is_as_seen, "{question:?} has changed");
            answers.push((question.clone(), answer.to_owned()));
        }
        reading.check_unchanged()?;
        let is_literal = reading.is_literal || outputs.has_unnamed_file();
        // Nothing was captured for `-o /dev/null`, so it cannot stand for a call that writes one.
        let is_accounted_for = |number, name: &String| {
            outputs.has_file(number) || outputs.has_target(number) || shape.absorbed.contains(name)
        };
        let freedom = |(number, name): (usize, &String)| match () {
            _ if is_literal || outputs.hold(last_component(name)) => Freedom::Only(name.clone()),
            _ if shape.may_repeat(name) || !is_accounted_for(number, name) => {
                Freedom::Only(name.clone())
            }
            _ if outputs.has_target(number) && oracle.call.tool() != NVCC => {
                Freedom::OfLength(name.len())
            }
            _ => Freedom::Any,
        };
        Ok(Self {
            names: shape.names.iter().enumerate().map(freedom).collect(),
            search: HeaderSearch::of(shape, events, !is_literal, |text| outputs.hold(text)),
            parts: oracle.scope.parts.clone(),
            answers,
            memory,
        })
    }

    pub(super) fn hold(&self, oracle: &mut Oracle, shape: &CallShape) -> bool {
        let allows = |(freedom, name): (&Freedom, &String)| match freedom {
            Freedom::Any => true,
            Freedom::OfLength(length) => name.len() == *length,
            Freedom::Only(only) => name == only,
        };
        let scope = oracle.scope;
        let is_in_same_part = |question: &Question| {
            let part = question.path().and_then(|path| scope.part_with(path));
            part.is_some_and(|(place, id)| self.parts.get(place) == Some(id))
        };
        self.names.iter().zip(&shape.names).all(allows)
            && self.search.holds_for(shape, &mut oracle.lookout)
            && (self.answers.iter()).all(|(question, then)| {
                is_in_same_part(question) || oracle.answer(question) == then
            })
    }

    pub(super) fn questions(&self) -> impl Iterator<Item = &Question> {
        self.answers.iter().map(|(question, _)| question)
    }
}

/// Files with the same content, of which `#pragma once` or `#import` may have skipped one.
fn ask_about_twins(oracle: &mut Oracle, reading: &mut TraceReading) {
    let read = reading.questions.keys().filter_map(|it| match it {
        Question::Content(path) => Some(path.clone()),
        _ => None,
    });
    let by_content =
        read.into_group_map_by(|it| oracle.answer(&Question::Content(it.clone())).to_owned());
    for twins in by_content.into_values().filter(|twins| twins.len() > 1).sorted() {
        reading.ask(Question::SameTimes(twins));
    }
}
