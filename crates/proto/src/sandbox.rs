//! A plan's `sandbox`, to and from its message.

use retake_core::plan::{Host, Isolation, PlanError, Sandbox};

use crate::v1;

impl From<&Sandbox> for v1::Sandbox {
    fn from(sandbox: &Sandbox) -> Self {
        let Sandbox { is_on, read, write, env, network } = sandbox.clone();
        let names = |hosts: Vec<Host>| hosts.iter().map(Host::to_string).collect();
        let network = network.map(|hosts| v1::Strings { values: names(hosts) });
        Self { disabled: !is_on, read, write, env, network }
    }
}

impl TryFrom<v1::Sandbox> for Sandbox {
    type Error = PlanError;

    fn try_from(sandbox: v1::Sandbox) -> Result<Self, PlanError> {
        let v1::Sandbox { disabled, read, write, env, network } = sandbox;
        let host = |(index, name): (usize, &String)| {
            name.parse().map_err(|error: PlanError| error.item(index).under("network"))
        };
        let network = network.map(|names| names.values.iter().enumerate().map(host).collect());
        Ok(Self { is_on: !disabled, read, write, env, network: network.transpose()? })
    }
}

impl From<Isolation> for v1::Isolation {
    fn from(isolation: Isolation) -> Self {
        match isolation {
            Isolation::None => Self::Unspecified,
            Isolation::Files => Self::Files,
            Isolation::Network => Self::Network,
        }
    }
}

impl From<v1::Isolation> for Isolation {
    fn from(isolation: v1::Isolation) -> Self {
        match isolation {
            v1::Isolation::Unspecified => Self::None,
            v1::Isolation::Files => Self::Files,
            v1::Isolation::Network => Self::Network,
        }
    }
}
