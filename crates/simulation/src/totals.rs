//! How often each thing happened, which shows what a search has reached.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::AddAssign;

/// Counts, by group and name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Totals(BTreeMap<&'static str, BTreeMap<&'static str, u64>>);

impl Totals {
    /// How often this happened.
    pub fn get(&self, group: &str, name: &str) -> u64 {
        self.0.get(group).and_then(|names| names.get(name)).copied().unwrap_or(0)
    }

    pub(crate) fn count(&mut self, group: &'static str, name: &'static str) {
        *self.0.entry(group).or_default().entry(name).or_default() += 1;
    }
}

impl AddAssign for Totals {
    fn add_assign(&mut self, other: Self) {
        for (group, names) in other.0 {
            for (name, count) in names {
                *self.0.entry(group).or_default().entry(name).or_default() += count;
            }
        }
    }
}

impl fmt::Display for Totals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (group, names) in &self.0 {
            writeln!(f, "{:>10}  {group}", names.values().sum::<u64>())?;
            names.iter().try_for_each(|(name, count)| writeln!(f, "{count:>10}    {name}"))?;
        }
        Ok(())
    }
}
