//! Jobs' logs.

use retake_proto::v1::*;
use retake_store::{Database, Error};

use crate::support::*;

suite! {
    each_byte_is_stored_once_and_a_gap_never,
    streams_are_apart_and_the_default_is_the_output,
    a_long_log_is_read_in_bounded_pieces,
    an_unknown_run_and_an_oversized_append_are_refused,
    stores_that_append_the_same_bytes_at_once_store_them_once,
}

const MIB: usize = 1 << 20;

fn read(db: &mut Database, stream: LogStream, offset: u64) -> Vec<u8> {
    let request =
        ReadLogRequest { job: Some(JobKey::new("run", 1)), stream: stream.into(), offset };
    db.read_log(&request).unwrap().data
}

fn each_byte_is_stored_once_and_a_gap_never(place: &Place) {
    let mut db = place.open();
    db.apply(step("run", 1));
    let appends =
        [(0, "ab"), (0, "ab"), (1, "bc\0"), (0, "x"), (5, "gap"), (u64::MAX, "far"), (4, "")];
    let sizes =
        appends.map(|(offset, data)| db.append_log(&output("run", offset, data)).unwrap().size);
    assert_eq!(sizes, [2, 2, 4, 4, 4, 4, 4]);
    for (offset, rest) in
        [(0, "abc\0"), (1, "bc\0"), (2, "c\0"), (3, "\0"), (4, ""), (u64::MAX, "")]
    {
        assert_eq!(read(&mut db, LogStream::Output, offset), rest.as_bytes());
    }
}

fn streams_are_apart_and_the_default_is_the_output(place: &Place) {
    let mut db = place.open();
    db.apply(step("run", 1));
    db.append_log(&output("run", 0, "said")).unwrap();
    let prompt = AppendLogRequest { stream: LogStream::Prompt.into(), ..output("run", 0, "asked") };
    db.append_log(&prompt).unwrap();
    assert_eq!(read(&mut db, LogStream::Unspecified, 0), b"said");
    assert_eq!(read(&mut db, LogStream::Prompt, 0), b"asked");
    assert_eq!(read(&mut db, LogStream::Diff, 0), b"");
}

fn a_long_log_is_read_in_bounded_pieces(place: &Place) {
    let mut db = place.open();
    db.apply(step("run", 1));
    let log: Vec<u8> = (0..=250).cycle().take(3 * MIB).collect();
    for (index, chunk) in log.chunks(MIB).enumerate() {
        db.append_log(&output("run", (index * MIB) as u64, chunk)).unwrap();
    }
    assert!(read(&mut db, LogStream::Output, 5) == log[5..2 * MIB + 5]);
    assert!(read(&mut db, LogStream::Output, 2 * MIB as u64 + 5) == log[2 * MIB + 5..]);
}

fn an_unknown_run_and_an_oversized_append_are_refused(place: &Place) {
    let mut db = place.open();
    db.apply(step("run", 1));
    assert!(matches!(db.append_log(&output("other", 0, "text")), Err(Error::NotFound(_))));
    assert!(matches!(db.append_log(&output("run", 0, vec![0; MIB + 1])), Err(Error::Invalid(_))));
}

fn stores_that_append_the_same_bytes_at_once_store_them_once(place: &Place) {
    let mut db = place.open();
    db.apply(step("run", 1));
    let log: Vec<u8> = (0..120).collect();
    race(place, 4, |number, db| {
        let size = number as usize + 1;
        for (index, chunk) in log.chunks(size).enumerate() {
            db.append_log(&output("run", (index * size) as u64, chunk)).unwrap();
        }
    });
    assert_eq!(read(&mut db, LogStream::Output, 0), log);
}
