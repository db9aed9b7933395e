//! The value of `notify`.

use super::fields::{Mapping, mapping};
use super::node::{Node, Value};
use super::parts::{shape_of, words};
use super::shape::Shape;
use super::values::{FromNode, Read};
use crate::plan::error::{Under, choose};
use crate::plan::{EnvValue, Notify, Occasion, PlanError, Target};

/// A list, or one mapping that stands for a list of one.
pub struct Notifications(pub Vec<Notify>);

impl FromNode for Notifications {
    const SHAPE: Shape = Shape::Either(&Notify::SHAPE, &Shape::List(&Notify::SHAPE));

    fn from_node(node: &Node) -> Read<Self> {
        match node.value {
            Value::Map(_) => Ok(Self(vec![Notify::from_node(node)?])),
            _ => Vec::from_node(node).map(Self),
        }
    }
}

mapping! {
    struct NotifyFields {
        /// Run by `sh -c`, with the notice on standard input. Only a local server runs commands.
        command: String,
        /// The URL that gets the notice in a POST.
        webhook: EnvValue,
        /// The name of the secret that signs a webhook's body.
        secret: String,
        /// What to tell of. Default: everything.
        on: Vec<Occasion>,
    }
}

impl FromNode for Notify {
    const SHAPE: Shape = Shape::Defined("notify", &shape_of::<NotifyFields>(&[]));

    fn from_node(node: &Node) -> Read<Self> {
        let NotifyFields { command, webhook, secret, on } = NotifyFields::read(node)?;
        let target = match (command, webhook) {
            (Some(_), None) if secret.is_some() => {
                return Err(PlanError::new("only a webhook is signed; remove this"))
                    .under("secret");
            }
            (Some(command), None) => Target::Command(command),
            (None, Some(url)) => Target::Webhook { url, secret },
            _ => return Err(PlanError::new("give either a `command` or a `webhook`")),
        };
        Ok(Self { target, on: on.unwrap_or_default() })
    }
}

impl FromNode for Occasion {
    const SHAPE: Shape = Shape::Choice(|| words(&Self::BY_NAME));

    fn from_node(node: &Node) -> Read<Self> {
        choose("occasion", &String::from_node(node)?, &Self::BY_NAME)
    }
}
