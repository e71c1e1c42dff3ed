//! The prefilter: plain strings that a pattern cannot match without, and one search for them all.

use std::{cmp::Reverse, collections::BTreeMap, ops::Range};

use aho_corasick::{Anchored, automaton::Automaton, dfa::DFA};
use regex_syntax::hir::{
    Hir, HirKind,
    literal::{Extractor, Seq},
};

use super::catalogue::CATALOGUE;

/// A longer keyword is hardly rarer, and makes the automaton slower to build.
const LONGEST: usize = 16;
/// A keyword of this length is as good as a longer one.
const LONG_ENOUGH: usize = 10;
/// The most spellings to list for the sake of longer keywords.
const SPELLINGS: usize = 16;
/// Each step of an automaton waits for a load. Stepping through several stretches at once hides
/// that.
const LANES: usize = 4;

pub(crate) type Keyword = Vec<u8>;

/// Finds which of a list of patterns are worth trying where.
pub(crate) struct Keywords {
    automaton: DFA,
    /// For each keyword, the patterns that have it.
    owners: Vec<Vec<usize>>,
}

pub(crate) struct Hit<'a> {
    /// The keyword's last byte.
    pub at: usize,
    pub patterns: &'a [usize],
}

impl Keywords {
    pub(crate) fn new(of_each_pattern: impl Iterator<Item = Vec<Keyword>>) -> Self {
        let mut owners = BTreeMap::<_, Vec<_>>::new();
        for (pattern, keywords) in of_each_pattern.enumerate() {
            for keyword in keywords {
                owners.entry(keyword).or_default().push(pattern);
            }
        }
        let automaton = DFA::builder()
            .ascii_case_insensitive(true)
            .prefilter(false)
            .build(owners.keys())
            .expect("the keywords are few and short");
        let owners = owners.into_values().collect();
        Self { automaton, owners }
    }

    /// The keywords that end within `range`, in order.
    pub(crate) fn find(&self, text: &[u8], range: Range<usize>) -> Vec<Hit<'_>> {
        let automaton = &self.automaton;
        let step = |state, &byte| automaton.next_state(Anchored::No, state, byte);
        let start = automaton.start_state(Anchored::No).expect("unanchored");
        let length = range.len() / LANES;
        let mut lanes: [_; LANES] = std::array::from_fn(|lane| {
            let from = range.start + lane * length;
            let lead_in = &text[from.saturating_sub(LONGEST)..from];
            (from, lead_in.iter().fold(start, step))
        });
        let mut ends = Vec::new();
        let mut advance = |(at, state): &mut (usize, _)| {
            *state = step(*state, &text[*at]);
            if automaton.is_special(*state) {
                ends.push((*at, *state));
            }
            *at += 1;
        };
        for _ in 0..length {
            lanes.iter_mut().for_each(&mut advance);
        }
        for _ in 0..range.len() % LANES {
            advance(&mut lanes[LANES - 1]);
        }
        ends.sort_unstable();
        let hits = ends.into_iter().filter(|end| automaton.is_match(end.1));
        let hits = hits.flat_map(|(at, state)| {
            (0..automaton.match_len(state)).map(move |nth| Hit {
                at,
                patterns: &self.owners[automaton.match_pattern(state, nth)],
            })
        });
        hits.collect()
    }
}

/// The rarest strings of which every match of `hir` holds one.
pub(crate) fn required(hir: &Hir) -> Option<Vec<Keyword>> {
    match hir.kind() {
        HirKind::Literal(_) => keywords(&prefixes(hir)),
        HirKind::Capture(group) => required(&group.sub),
        HirKind::Repetition(repeat) if repeat.min > 0 => required(&repeat.sub),
        HirKind::Alternation(choices) => {
            let each: Option<Vec<_>> = choices.iter().map(required).collect();
            Some(each?.concat())
        }
        HirKind::Concat(parts) => {
            let starts: Vec<_> = parts.iter().map(prefixes).collect();
            let runs = (0..parts.len()).filter_map(|first| joined(&starts[first..]));
            let choices = parts.iter().filter_map(required).chain(runs);
            choices.max_by_key(|words| {
                let commonest = words.iter().map(|word| rarity(word)).min();
                (commonest, Reverse(words.len()))
            })
        }
        _ => None,
    }
}

fn prefixes(hir: &Hir) -> Seq {
    let mut extractor = Extractor::new();
    let extractor = extractor.limit_class(2).limit_literal_len(LONGEST);
    extractor.limit_total(SPELLINGS * 4).extract(hir)
}

/// The ways in which a run of neighbouring parts can begin.
fn joined(parts: &[Seq]) -> Option<Vec<Keyword>> {
    let mut run = parts[0].clone();
    for next in &parts[1..] {
        if run.is_inexact() || run.max_cross_len(next).is_none_or(|n| n > SPELLINGS) {
            break;
        }
        run.cross_forward(&mut next.clone());
    }
    run.keep_first_bytes(LONGEST);
    run.dedup();
    keywords(&run)
}

fn keywords(strings: &Seq) -> Option<Vec<Keyword>> {
    let words = strings.literals()?.iter().map(|word| word.as_bytes());
    words.map(|word| (!word.is_empty()).then(|| word.to_ascii_lowercase())).collect()
}

/// Longer words are rarer, except those that fill every healthy log.
fn rarity(word: &[u8]) -> (bool, usize) {
    let common = memchr::memmem::find(CATALOGUE.common.as_bytes(), word);
    (common.is_none() && word.len() > 3, word.len().min(LONG_ENOUGH))
}
