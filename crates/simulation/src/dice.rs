//! The one source of chance, and the faults that it can bring.

use std::ops::{Deref, DerefMut};

use fastrand::Rng;

/// Declares each fault once: its name, and how often in a thousand chances it strikes.
macro_rules! faults {
    ($($fault:ident: $name:literal, $rate:literal;)*) => {
        /// What can go wrong around the code under test.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Fault {
            $(#[doc = $name] $fault,)*
        }

        impl Fault {
            /// Every fault.
            pub const ALL: &[Self] = &[$(Self::$fault,)*];

            /// Its name in the totals.
            pub fn name(self) -> &'static str {
                match self { $(Self::$fault => $name,)* }
            }

            fn rate(self) -> u32 {
                match self { $(Self::$fault => $rate,)* }
            }
        }
    };
}

faults! {
    SchedulerCrash: "a scheduler crashes", 3;
    SchedulerPanic: "a decision panics", 10;
    RecoveryCrash: "a recovery replica crashes", 6;
    ExecutorCrash: "an executor crashes", 5;
    ExecutorDrained: "an executor drains", 25;
    Outage: "every service is down", 15;
    StoreOutage: "the store is down", 5;
    AnswerLost: "the store's answer is lost", 15;
    CommitLost: "a commit in doubt never arrives", 20;
    CommitLate: "a commit in doubt arrives late", 60;
    CommitsLost: "the store loses its last commits", 300;
    MessageLost: "a message is lost", 10;
    MessageRepeated: "a request is repeated", 100;
    MessageDelayed: "a message is held up", 5;
    StreamBroken: "a stream breaks", 12;
    SupervisorLost: "a supervisor is killed", 40;
    SupervisorFrozen: "a supervisor freezes", 10;
    PushFailed: "a push fails", 50;
    MachineRebooted: "a machine reboots", 25;
    MachineLost: "a machine is lost with its disk", 15;
    ClockJump: "the wall clock jumps", 50;
}

/// Random numbers, and this seed's mix of faults.
pub(crate) struct Dice {
    rng: Rng,
    rates: Vec<u32>,
}

impl Dice {
    /// Each seed leaves some faults out and makes others common, since an even mix hides whatever
    /// needs one kind several times over.
    pub(crate) fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let rates = Fault::ALL.iter().map(|it| it.rate() * [0, 0, 1, 1, 3][rng.usize(..5)]);
        Self { rates: rates.collect(), rng }
    }

    pub(crate) fn rolls(&mut self, fault: Fault) -> bool {
        self.rng.u32(..1_000) < self.rates[fault as usize]
    }

    pub(crate) fn percent(&mut self, chance: u32) -> bool {
        self.rng.u32(..100) < chance
    }

    pub(crate) fn pick<T: Clone, const N: usize>(&mut self, choices: [T; N]) -> T {
        choices[self.rng.usize(..N)].clone()
    }
}

impl Deref for Dice {
    type Target = Rng;

    fn deref(&self) -> &Rng {
        &self.rng
    }
}

impl DerefMut for Dice {
    fn deref_mut(&mut self) -> &mut Rng {
        &mut self.rng
    }
}
