//! What a job consumed, and how to tell that from a program's running totals.

use std::iter::Sum;
use std::ops::Add;

/// Money and tokens. `None` means that the program did not say, which is not zero.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Usage {
    /// The cost, in millionths of a dollar.
    pub cost_micro_usd: Option<u64>,
    /// Input tokens that were neither read from the cache nor written to it.
    pub input_tokens: Option<u64>,
    /// Output tokens, reasoning included.
    pub output_tokens: Option<u64>,
    /// Input tokens read from the cache.
    pub cache_read_tokens: Option<u64>,
    /// Input tokens written to the cache.
    pub cache_write_tokens: Option<u64>,
    /// Whether the program is known to have used more tokens than these.
    pub is_incomplete: bool,
}

impl Usage {
    fn zip(self, other: Self, f: impl Fn(Option<u64>, Option<u64>) -> Option<u64>) -> Self {
        Self {
            cost_micro_usd: f(self.cost_micro_usd, other.cost_micro_usd),
            input_tokens: f(self.input_tokens, other.input_tokens),
            output_tokens: f(self.output_tokens, other.output_tokens),
            cache_read_tokens: f(self.cache_read_tokens, other.cache_read_tokens),
            cache_write_tokens: f(self.cache_write_tokens, other.cache_write_tokens),
            is_incomplete: self.is_incomplete || other.is_incomplete,
        }
    }

    /// The greater of each pair of figures.
    pub(crate) fn at_least(self, other: Self) -> Self {
        self.zip(other, Option::max)
    }
}

/// A figure of the sum is unknown only if it is unknown on both sides.
impl Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.zip(other, |a, b| a.into_iter().chain(b).reduce(u64::saturating_add))
    }
}

impl Sum for Usage {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), Add::add)
    }
}

/// Which of a program's totals go on from where they were when a session is resumed.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Cumulative {
    CostAndTokens,
    CostOnly,
}

impl Cumulative {
    /// The part of `reported` that the session's earlier jobs have not been charged for.
    pub(crate) fn own_share(self, reported: Usage, earlier: Usage) -> Usage {
        let included = match self {
            Self::CostAndTokens => Usage { is_incomplete: false, ..earlier },
            Self::CostOnly => Usage { cost_micro_usd: earlier.cost_micro_usd, ..Usage::default() },
        };
        reported.zip(included, |now, before| Some(now?.saturating_sub(before.unwrap_or(0))))
    }
}

pub(crate) fn micro_usd(dollars: f64) -> Option<u64> {
    (dollars >= 0.0).then(|| (dollars * 1e6).round() as u64)
}
