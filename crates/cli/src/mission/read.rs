//! `mission status`, `feedback` and `gate`, which need no server and write nothing.

use std::path::Path;

use anyhow::Result;
use retake_mission::{GATE_CODE, Mission, Status, Verdict};
use serde_json::json;

use super::{from_mission, no_mission, open};
use crate::context::Context;
use crate::exit::{Exit, bad_input};
use crate::output;
use crate::view::line::{Line, Tone, block};
use crate::view::table::Table;

pub fn status(context: &Context, dir: &Path) -> Result<Exit> {
    let mission = Mission::open(dir).map_err(from_mission)?;
    if !mission.status_dir().is_dir() {
        output::warn(no_mission(dir));
    }
    let status = mission.status().map_err(from_mission)?;
    if context.json {
        output::json(&status)?;
    } else {
        let place = Line::of(Tone::Faint, format!("The log is in {}", status.status_dir));
        output::print([vec![place], table(&status), findings(&status)].join(&Line::default()))?;
    }
    Ok(Exit::Success)
}

pub fn feedback(context: &Context, dir: &Path, package: &str) -> Result<Exit> {
    let mission = open(dir)?;
    let feedback = mission.feedback(package).map_err(from_mission)?;
    match &feedback {
        Some(feedback) => feedback.warning(package).into_iter().for_each(output::warn),
        None if mission.has_package(package).map_err(from_mission)? => {
            output::note([Line::of(Tone::Plain, format!("{package} has had no feedback."))]);
        }
        None => {
            let slug = mission.slug();
            return Err(bad_input(format!(
                "{slug} has no work package `{package}`; give an id such as WP01"
            )));
        }
    }
    let feedback = feedback.as_ref();
    if context.json {
        output::json(&json!({
            "feedbackRef": feedback.map(|it| &it.reference),
            "file": feedback.and_then(|it| it.file.as_ref()).map(|file| file.path.to_string_lossy()),
            "text": feedback.map(|it| it.text()),
            "priorRejection": feedback.is_some_and(|it| it.is_prior_rejection),
        }))?;
    } else if let Some(feedback) = feedback {
        output::print(block("", Tone::Plain, feedback.text()))?;
    }
    Ok(Exit::Success)
}

pub fn gate(context: &Context, dir: &Path) -> Result<Exit> {
    let status = open(dir)?.status().map_err(from_mission)?;
    if context.json {
        output::json_list("gateFindings", &status.gate_findings)?;
        output::note(findings(&status));
    } else {
        output::print(findings(&status))?;
    }
    Ok(Exit::success_if(status.gate_findings.is_empty()))
}

fn table(status: &Status) -> Vec<Line> {
    if status.work_packages.is_empty() {
        return vec![Line::of(Tone::Plain, "It names no work package yet.")];
    }
    let mut table = Table::headed(["PACKAGE", "LANE", "VERDICT", "FEEDBACK"]);
    for (id, package) in &status.work_packages {
        let verdict = match &package.verdict {
            Some(verdict @ Verdict::Approved) => Line::of(Tone::Good, verdict),
            Some(verdict) => Line::of(Tone::Attention, verdict),
            None => Line::default(),
        };
        let reference = package.feedback_ref.as_deref().unwrap_or_default();
        let reference = Line::of(Tone::Faint, retake_core::text::first_line(reference, 200));
        table.row([
            Line::of(Tone::Plain, id),
            Line::of(Tone::Plain, package.lane),
            verdict,
            reference,
        ]);
    }
    table.fit(output::width(), &[3])
}

/// The gate's answer.
pub fn findings(status: &Status) -> Vec<Line> {
    if status.gate_findings.is_empty() {
        return vec![Line::of(Tone::Good, "The gate passes.")];
    }
    let finding = |id: &String| {
        let lane = status.work_packages[id].lane;
        Line::of(Tone::Bad, GATE_CODE).plain(format!(
            ": {id} is {lane}, but its review asked for changes; review it again, or log an override"
        ))
    };
    status.gate_findings.iter().map(finding).collect()
}
