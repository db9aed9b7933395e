//! The value of `sandbox`.

use super::fields::{Mapping, mapping};
use super::node::{Node, Value};
use super::parts::shape_of;
use super::shape::Shape;
use super::values::{FromNode, Read, expected};
use crate::plan::{Host, Sandbox};

mapping! {
    struct SandboxFields {
        /// More paths to read, each absolute or below `~`.
        read: Vec<String>,
        /// More paths to read and write.
        write: Vec<String>,
        /// Variables to pass on, though they seem to hold credentials.
        env: Vec<String>,
        /// The only hosts to reach beside the agent's model API, as HOST, *.DOMAIN or HOST:PORT.
        /// Default: all.
        network: Vec<Host>,
    }
}

impl FromNode for Sandbox {
    const SHAPE: Shape =
        Shape::Either(&Shape::Flag, &Shape::Defined("sandbox", &shape_of::<SandboxFields>(&[])));

    fn from_node(node: &Node) -> Read<Self> {
        if !matches!(node.value, Value::Map(_)) {
            let what = "true, false or a mapping with fields (read, write, env, network)";
            return bool::from_node(node).map(Self::from).map_err(|_| expected(what, node));
        }
        let SandboxFields { read, write, env, network } = SandboxFields::read(node)?;
        let [read, write, env] = [read, write, env].map(Option::unwrap_or_default);
        Ok(Self { is_on: true, read, write, env, network })
    }
}

impl FromNode for Host {
    const SHAPE: Shape = Shape::Text;

    fn from_node(node: &Node) -> Read<Self> {
        String::from_node(node)?.parse()
    }
}
