//! What agents consume.

use std::fmt;
use std::ops::AddAssign;

/// US dollars, in millionths, so that sums are exact.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Money(pub u64);

impl Money {
    /// The nearest amount. What is negative or not a number is zero.
    pub fn from_usd(usd: f64) -> Self {
        Self((usd * 1e6).round() as u64)
    }

    /// In dollars.
    pub fn usd(self) -> f64 {
        self.0 as f64 / 1e6
    }
}

/// In dollars and cents, with more digits only below a cent.
impl fmt::Display for Money {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = if (1..10_000).contains(&self.0) { 4 } else { 2 };
        write!(f, "${:.digits$}", self.usd())
    }
}

/// Token counts. The four do not overlap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tokens {
    /// Input that was not cached.
    pub input: u64,
    /// Output.
    pub output: u64,
    /// Input read from a cache.
    pub cache_read: u64,
    /// Input written to a cache.
    pub cache_write: u64,
}

impl Tokens {
    /// All four together, as a budget counts them.
    pub fn total(self) -> u64 {
        [self.output, self.cache_read, self.cache_write]
            .into_iter()
            .fold(self.input, u64::saturating_add)
    }
}

/// What was reported. What nobody reported is `None`, not zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// The cost.
    pub cost: Option<Money>,
    /// The tokens.
    pub tokens: Option<Tokens>,
    /// Whether some of the cost was worked out from a [`Price`].
    pub estimated: bool,
    /// Whether an agent is known to have used more than it reported.
    pub incomplete: bool,
}

impl Usage {
    /// Whether nothing was reported.
    pub fn is_unknown(&self) -> bool {
        *self == Self::default()
    }

    /// With the cost of its tokens at `price`, unless it has a cost. Programs report zero for a
    /// model whose price they do not know, so that counts as none.
    pub fn priced(self, price: &Price) -> Self {
        match self.tokens {
            Some(tokens) if self.cost.unwrap_or_default() == Money(0) => {
                Self { cost: Some(price.of(tokens)), estimated: true, ..self }
            }
            _ => self,
        }
    }
}

/// What a million tokens of each kind cost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Price {
    /// Input that was not cached.
    pub input: Money,
    /// Output.
    pub output: Money,
    /// Input read from a cache, if that is not as other input.
    pub cache_read: Option<Money>,
    /// Input written to a cache, if that is not as other input.
    pub cache_write: Option<Money>,
}

impl Price {
    fn of(&self, tokens: Tokens) -> Money {
        let parts = [
            (tokens.input, self.input),
            (tokens.output, self.output),
            (tokens.cache_read, self.cache_read.unwrap_or(self.input)),
            (tokens.cache_write, self.cache_write.unwrap_or(self.input)),
        ];
        let costs = parts.map(|(count, price)| u128::from(count) * u128::from(price.0));
        let sum = costs.into_iter().fold(0, u128::saturating_add);
        Money(sum.div_ceil(1_000_000).try_into().unwrap_or(u64::MAX))
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.estimated |= other.estimated;
        self.incomplete |= other.incomplete;
        if let Some(cost) = other.cost {
            let sum = self.cost.get_or_insert_default();
            sum.0 = sum.0.saturating_add(cost.0);
        }
        if let Some(tokens) = other.tokens {
            let sum = self.tokens.get_or_insert_default();
            sum.input = sum.input.saturating_add(tokens.input);
            sum.output = sum.output.saturating_add(tokens.output);
            sum.cache_read = sum.cache_read.saturating_add(tokens.cache_read);
            sum.cache_write = sum.cache_write.saturating_add(tokens.cache_write);
        }
    }
}
