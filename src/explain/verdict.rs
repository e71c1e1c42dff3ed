//! Picks the root cause among everything that a log says.

use super::{
    Finding,
    catalogue::{CATALOGUE, CauseEntry, LogRule, Weight},
};

#[derive(Clone)]
struct Clue {
    cause: &'static CauseEntry,
    rule: &'static LogRule,
    finding: Finding,
}

#[derive(Default)]
pub(crate) struct Weighing {
    /// The first error: what follows is its consequence.
    error: Option<Clue>,
    /// The first symptom, for want of an error.
    symptom: Option<Clue>,
    /// The first warning of each rule.
    warnings: Vec<Clue>,
    /// The weightiest failure that has no cause of its own.
    failure: Option<Weight>,
}

impl Weighing {
    pub(crate) fn is_settled(&self) -> bool {
        self.error.is_some()
    }

    pub(crate) fn fault(
        &mut self,
        cause: &'static CauseEntry,
        rule: &'static LogRule,
        weight: Weight,
        line: &[u8],
        finding: impl FnOnce() -> Finding,
    ) {
        let evidence = || Clue { cause, rule, finding: finding() };
        if weight == Weight::Warning {
            return self.warn(rule, evidence);
        }
        match self.foretold(line) {
            Some(warning) if warning.cause.id != cause.id => self.error = Some(warning.clone()),
            _ if weight == Weight::Error => self.error = Some(evidence()),
            _ if self.failure == Some(Weight::Error) => {}
            _ => _ = self.symptom.get_or_insert_with(evidence),
        }
    }

    /// Notes a failure that has no cause of its own.
    pub(crate) fn failure(&mut self, weight: Weight, line: &[u8]) {
        if self.symptom.is_none() && self.failure != Some(Weight::Error) {
            self.symptom = self.foretold(line).cloned();
        }
        self.failure = self.failure.max(Some(weight));
    }

    /// Notes that a step succeeded, so that its errors were no more than warnings.
    pub(crate) fn recover(&mut self) {
        self.failure = None;
        let survived = [self.error.take(), self.symptom.take()];
        for evidence in survived.into_iter().flatten() {
            self.warn(evidence.rule, || evidence);
        }
    }

    pub(crate) fn finish(self) -> Option<Finding> {
        let warning = self.warnings_in_order().find(|_| self.failure.is_none());
        let root = self.error.as_ref().or(self.symptom.as_ref()).or(warning);
        root.map(|evidence| evidence.finding.clone())
    }

    fn warn(&mut self, rule: &LogRule, evidence: impl FnOnce() -> Clue) {
        let is_new = |seen: &Clue| !std::ptr::eq(seen.rule, rule);
        if self.warnings.iter().all(is_new) {
            self.warnings.push(evidence());
        }
    }

    /// The warning whose known consequence `line` is.
    fn foretold(&self, line: &[u8]) -> Option<&Clue> {
        self.warnings_in_order().find(|warning| {
            let consequence = warning.rule.leads_to.as_ref();
            let consequence = consequence.or(warning.cause.leads_to.as_ref());
            consequence.is_some_and(|pattern| pattern.is_match(line))
        })
    }

    /// In the catalogue's order, which puts specific causes before general ones.
    fn warnings_in_order(&self) -> impl Iterator<Item = &Clue> {
        CATALOGUE.causes.iter().flat_map(|cause| {
            let warnings = self.warnings.iter();
            warnings.filter(move |warning| std::ptr::eq(warning.cause, cause))
        })
    }
}
