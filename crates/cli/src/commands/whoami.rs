//! `whoami`.

use anyhow::Result;
use retake_proto::v1::GetCallerRequest;
use retake_rpc::RunClient;

use crate::context::{Context, person};
use crate::output;
use crate::view::line::{Line, Tone};

pub async fn whoami(context: &Context) -> Result<()> {
    let caller = context.api()?.call(GetCallerRequest {}, RunClient::get_caller).await?;
    if context.json {
        return output::json(&caller);
    }
    let name = if caller.name.is_empty() { person() } else { caller.name };
    let rights = if caller.read_only { "look at" } else { "start and steer" };
    let scope = match &*caller.namespaces {
        [] => "every namespace".to_owned(),
        namespaces => namespaces.join(", "),
    };
    let may = format!(" may {rights} the runs of {scope}.");
    output::print([Line::of(Tone::Strong, name).with(Tone::Plain, may)])
}
