//! Token counts. The protocol has none that is stable yet, and programs differ in what theirs include.

use serde_json::Value;

use crate::Usage;
use crate::json::Lenient;

/// From the answer to a prompt.
pub(super) fn of_turn(result: &Value) -> Usage {
    // Claude's `usage` leaves out subagents, which its list by model has.
    let models = result["_meta"]["quota"]["model_usage"].items().iter().map(|m| &m["token_count"]);
    let by_model: Usage = models.map(|m| tokens(m, "cachedInputTokens")).sum();
    if by_model.input_tokens.is_some() {
        return by_model;
    }
    counted(&result["usage"])
}

/// From counts under the protocol's names.
pub(super) fn counted(counts: &Value) -> Usage {
    tokens(counts, "cachedReadTokens")
}

fn tokens(counts: &Value, cache_read: &str) -> Usage {
    let [input, output, thought, read, written, total] = [
        "inputTokens",
        "outputTokens",
        "thoughtTokens",
        cache_read,
        "cachedWriteTokens",
        "totalTokens",
    ]
    .map(|name| counts[name].as_u64());
    let sum = |parts: &[Option<u64>]| parts.iter().flatten().copied().reduce(u64::saturating_add);
    // Agents differ on whether input includes what was cached, and output what was thought. The
    // total tells.
    let adds_up = |parts: &[Option<u64>]| total.is_some() && total == sum(parts);
    let cached = sum(&[read, written]);
    let cached_is_input = adds_up(&[input, output]) || adds_up(&[input, output, thought]);
    let thought_is_apart =
        adds_up(&[input, output, thought]) || adds_up(&[input, output, thought, cached]);
    let counted_twice = cached.filter(|_| cached_is_input).unwrap_or(0);
    Usage {
        cost_micro_usd: None,
        is_incomplete: false,
        input_tokens: input.map(|input| input.saturating_sub(counted_twice)),
        output_tokens: if thought_is_apart { sum(&[output, thought]) } else { output },
        cache_read_tokens: read,
        cache_write_tokens: written,
    }
}
