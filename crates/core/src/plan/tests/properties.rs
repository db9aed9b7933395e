//! What holds for any input. A failure names its seed.

use std::time::Duration;

use fastrand::Rng;

use super::reading::FULL;
use crate::plan::*;

fn seeds(count: u64) -> impl Iterator<Item = (u64, Rng)> {
    (0..count).map(|seed| (seed, Rng::with_seed(seed)))
}

fn any_text(rng: &mut Rng) -> String {
    let char = |rng: &mut Rng| if rng.bool() { rng.char('\0'..='\u{7f}') } else { rng.char(..) };
    (0..rng.usize(..30)).map(|_| char(rng)).collect()
}

#[test]
fn a_damaged_plan_is_read_or_refused_on_one_clean_line_with_its_place() {
    const PIECES: [&str; 20] = [
        "\n", "  ", "\t", "- ", ": ", "[", "]", "{", "}", ",", "&a ", "*a", "<<: ", "\"", "'", "#",
        "|", "---\n", "\u{1b}", "~",
    ];
    let mut accepted = 0;
    for (seed, mut rng) in seeds(2_000) {
        let mut text = FULL.to_owned();
        for _ in 0..rng.usize(1..4) {
            let start = text.floor_char_boundary(rng.usize(..text.len()));
            let end = text.floor_char_boundary(start + rng.usize(..6));
            text.replace_range(start..end, rng.choice(PIECES).unwrap());
        }
        let Err(error) = parse(&text) else {
            accepted += 1;
            continue;
        };
        let line = error.location.map_or(0, |at| at.line as usize);
        assert!((1..=text.lines().count() + 1).contains(&line), "seed {seed}: {error}");
        assert!(!error.to_string().contains(char::is_control), "seed {seed}: {error:?}");
    }
    assert!((1..1_000).contains(&accepted), "{accepted}");
}

#[test]
fn any_prompt_survives_json() {
    for (seed, mut rng) in seeds(500) {
        let prompt = format!("p{}", any_text(&mut rng));
        let escaped: String = prompt.encode_utf16().map(|unit| format!("\\u{unit:04x}")).collect();
        let plan = parse(&format!("{{\"prompt\":\"{escaped}\"}}"));
        assert_eq!(plan.map(|plan| plan.root.prompt), Ok(prompt), "seed {seed}");
    }
}

#[test]
fn any_text_survives_each_encoding_and_no_cut_makes_it_another_text() {
    for (seed, mut rng) in seeds(500) {
        let text = format!("#p{}", any_text(&mut rng));
        let marked = format!("\u{feff}{text}");
        let little = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big = marked.encode_utf16().flat_map(u16::to_be_bytes).collect();
        for bytes in [little, big, marked.into_bytes()] {
            assert_eq!(decode(&bytes).as_deref(), Ok(&*text), "seed {seed}");
            let cut = decode(&bytes[..rng.usize(..bytes.len())]);
            assert!(text.starts_with(&*cut.unwrap_or_default()), "seed {seed}");
        }
    }
}

#[test]
fn a_duration_is_the_sum_of_its_parts() {
    for (seed, mut rng) in seeds(500) {
        let [d, h, m, s] = [(); 4].map(|()| rng.u64(..1_000));
        let gap = if rng.bool() { " " } else { "" };
        let sum = Duration::from_secs(((d * 24 + h) * 60 + m) * 60 + s);
        for text in [format!("{d}d{gap}{h}h{gap}{m}m{gap}{s}s"), sum.as_secs().to_string()] {
            assert_eq!(parse_duration(&text), Ok(sum), "seed {seed}: {text}");
        }
    }
}

#[test]
fn a_cycle_is_reported_exactly_when_some_task_could_never_start() {
    for (seed, mut rng) in seeds(1_000) {
        let count = rng.usize(1..9);
        let needs: Vec<Vec<_>> = (0..count)
            .map(|task| (0..count).filter(|&need| need != task && rng.u8(..5) == 0).collect())
            .collect();
        let mut landed = vec![false; count];
        for task in (0..count).cycle().take(count * count) {
            landed[task] = needs[task].iter().all(|&need| landed[need]);
        }
        let task = |(key, needs)| format!("- {{key: {key}, prompt: p, needs: {needs:?}}}\n");
        let tasks: String = needs.iter().enumerate().map(task).collect();
        let cyclic = parse(&format!("tasks:\n{tasks}")).err().map(|e| e.cause.contains("cycle"));
        assert_eq!(cyclic, landed.contains(&false).then_some(true), "seed {seed}");
    }
}
