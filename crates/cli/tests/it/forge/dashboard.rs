//! Pull requests in the dashboard.

use retake_testkit::forge::{Flavour, Forge, WRITER};

use super::{Site, stand_in};
use crate::dashboard::{browse, browser, ui};
use crate::harness::{RunExt, Sandbox};

#[test]
fn a_person_opens_a_pull_request_from_the_page_and_follows_it_to_its_merge() {
    let Some(browser) = browser() else { return };
    let sandbox = Sandbox::new();
    let forge = stand_in(&sandbox, Flavour::Github);
    let site = Site::new(&sandbox, &forge);
    let id = sandbox.run("{repo: repo, prompt: DO greeting hello}").completed().id;
    let (_ui, address) = ui(&sandbox);
    let browsing = browse(&sandbox, &browser, "pulls", &[&address, &forge.url()]);

    sandbox.gate("review").reached(1);
    let pull = forge.pulls().remove(0);
    assert!(pull.is_draft);
    forge.request_changes(WRITER, pull.number, "DO greeting goodbye", ("greeting", "Too warm."));
    sandbox.gate("review").open();
    sandbox.gate("merge").reached(1);
    site.sync(&id);
    sandbox.wait(&id).completed();
    forge.merge(pull.number);
    sandbox.gate("merge").open();
    browsing.finish().ok();
}
