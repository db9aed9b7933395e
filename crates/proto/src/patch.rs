//! Reading part of a patch as git prints it: its list of files, or the bytes of some of them.

use std::io::BufRead;

use prost::Message;

use crate::v1::{ChangedFile, PatchExcerpt, PatchPart, Run, Task};

/// The most bytes in an excerpt, so that it fits a reply.
const MAX_SIZE: usize = 3 << 20;
const FILE_HEADER: &[u8] = b"diff --git ";
/// Begins the line with which a supervisor ends a stored patch that is not whole. No line of git's does.
pub const CUT_MARK: &str = "[retake] the diff is cut here";

impl Run {
    /// The commits between which the whole run's change lies, given the root's current attempt. That
    /// attempt's own change starts from the round before.
    pub fn whole_change<'a>(&'a self, root: &'a Task) -> (&'a str, &'a str) {
        (&self.base_commit, if root.commit.is_empty() { &self.head_commit } else { &root.commit })
    }
}

/// Takes a patch in pieces of any size, and keeps the part that was asked for.
pub struct Reader {
    part: PatchPart,
    excerpt: PatchExcerpt,
    /// The start of a line whose end has not come yet.
    line: Vec<u8>,
    /// How many files have begun.
    files: u64,
    is_in_hunks: bool,
    /// How many more bytes the excerpt may take.
    room: usize,
    is_done: bool,
    is_cut: bool,
}

impl Reader {
    /// A reader for this part.
    pub fn new(part: PatchPart) -> Self {
        Self {
            room: if part.size == 0 { MAX_SIZE } else { MAX_SIZE.min(part.size as usize) },
            part,
            excerpt: PatchExcerpt::default(),
            line: Vec::new(),
            files: 0,
            is_in_hunks: false,
            is_done: false,
            is_cut: false,
        }
    }

    /// Takes the patch's next bytes.
    pub fn push(&mut self, mut bytes: &[u8]) {
        let mut line = std::mem::take(&mut self.line);
        while !self.is_done && bytes.read_until(b'\n', &mut line).is_ok() && line.ends_with(b"\n") {
            self.take(&line);
            line.clear();
        }
        self.line = line;
    }

    /// Whether it needs no more of the patch.
    pub fn is_done(&self) -> bool {
        self.is_done
    }

    /// Whether it has come to a [`CUT_MARK`].
    pub fn is_cut(&self) -> bool {
        self.is_cut
    }

    /// What it has kept.
    pub fn finish(self) -> PatchExcerpt {
        self.excerpt
    }

    fn take(&mut self, line: &[u8]) {
        let begins_file = line.starts_with(FILE_HEADER);
        self.files += u64::from(begins_file);
        self.is_cut = line.starts_with(CUT_MARK.as_bytes());
        let (first, count) = (u64::from(self.part.first_file), u64::from(self.part.file_count));
        if self.is_cut || (count > 0 && self.files > first + count) {
            self.is_done = true;
        } else if self.files <= first {
        } else if !self.part.list {
            self.keep(line);
        } else if begins_file {
            self.begin_file(line);
        } else {
            self.describe_file(line);
        }
    }

    fn keep(&mut self, line: &[u8]) {
        let passed = self.part.offset.min(line.len() as u64);
        self.part.offset -= passed;
        let wanted = &line[passed as usize..];
        let kept = wanted.len().min(self.room);
        self.excerpt.data.extend_from_slice(&wanted[..kept]);
        self.room -= kept;
        self.excerpt.has_more = kept < wanted.len();
        self.is_done = self.excerpt.has_more;
    }

    fn begin_file(&mut self, header: &[u8]) {
        const FRAMING: usize = 4;
        let before = self.excerpt.files.last().map_or(0, |file| file.encoded_len() + FRAMING);
        self.room = self.room.saturating_sub(before);
        if self.room == 0 {
            (self.excerpt.has_more, self.is_done) = (true, true);
            return;
        }
        // Both names are the same, unless a later line says that it was renamed.
        let names = &header[FILE_HEADER.len()..];
        let name = unquote(&names[names.len() / 2..]);
        let path = name.strip_prefix("b/").unwrap_or(&name).to_owned();
        let patch_size = header.len() as u64;
        self.excerpt.files.push(ChangedFile { path, patch_size, ..ChangedFile::default() });
        self.is_in_hunks = false;
    }

    fn describe_file(&mut self, line: &[u8]) {
        let Some(file) = self.excerpt.files.last_mut() else { return };
        file.patch_size += line.len() as u64;
        self.is_in_hunks |= line[0] == b'@';
        if self.is_in_hunks {
            file.added_lines += u32::from(line[0] == b'+');
            file.removed_lines += u32::from(line[0] == b'-');
            return;
        }
        let after = |word: &str| line.strip_prefix(word.as_bytes()).map(unquote);
        if let Some(path) = after("rename from ") {
            file.old_path = path;
        } else if let Some(path) = after("rename to ") {
            file.path = path;
        } else if let Some(mode) = after("old mode ").or_else(|| after("deleted file mode ")) {
            file.old_mode = mode;
        } else if let Some(mode) = after("new mode ").or_else(|| after("new file mode ")) {
            file.new_mode = mode;
        }
        file.binary |= line.starts_with(b"Binary files ");
    }
}

/// The rest of a header's line, without the quoting that git gives an unusual name.
fn unquote(rest: &[u8]) -> String {
    let rest = rest.strip_suffix(b"\n").unwrap_or(rest);
    let Some(mut quoted) = rest.strip_prefix(b"\"").and_then(|it| it.strip_suffix(b"\"")) else {
        return String::from_utf8_lossy(rest).into_owned();
    };
    let mut name = Vec::new();
    loop {
        let (byte, length) = match *quoted {
            [] => return String::from_utf8_lossy(&name).into_owned(),
            [b'\\', high @ b'0'..=b'3', middle, low, ..] => {
                ((high & 3) << 6 | (middle & 7) << 3 | low & 7, 4)
            }
            // These letters stand for the bytes from 7 on.
            [b'\\', letter, ..] => {
                let place = b"abtnvfr".iter().position(|&it| it == letter);
                (place.map_or(letter, |place| place as u8 + 7), 2)
            }
            [byte, ..] => (byte, 1),
        };
        name.push(byte);
        quoted = &quoted[length..];
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILES: [&str; 4] = [
        "diff --git a/a b/c b/a b/c\n--- a/a b/c\t\n+++ b/a b/c\t\n@@ -1,2 +1 @@\n--- x\n-y\n+++ z\n",
        "diff --git \"a/t\\tb\\033\\\"\" \"b/t\\tb\\033\\\"\"\nnew file mode 100755\n",
        "diff --git a/old b/a new name\nsimilarity index 100%\nrename from old\nrename to a new name\n",
        "diff --git a/logo b/logo\ndeleted file mode 100644\nBinary files a/logo and /dev/null differ\n",
    ];

    fn read(patch: &str, part: PatchPart) -> PatchExcerpt {
        let mut reader = Reader::new(part);
        patch.as_bytes().chunks(7).for_each(|piece| reader.push(piece));
        reader.finish()
    }

    #[test]
    fn files_are_listed_by_their_real_names_with_their_counts() {
        let files = read(&FILES.concat(), PatchPart { list: true, ..PatchPart::default() }).files;
        let paths: Vec<_> = files.iter().map(|file| &*file.path).collect();
        assert_eq!(paths, ["a b/c", "t\tb\x1b\"", "a new name", "logo"]);
        assert_eq!((files[0].added_lines, files[0].removed_lines), (1, 2));
        assert_eq!((&*files[1].new_mode, &*files[2].old_path), ("100755", "old"));
        assert!(files[3].binary && files[3].old_mode == "100644");
        assert!(files.iter().zip(FILES).all(|(file, text)| file.patch_size == text.len() as u64));
    }

    #[test]
    fn pages_of_any_size_add_up_to_the_files_that_were_asked_for() {
        for size in 1..200 {
            let mut part = PatchPart { first_file: 1, file_count: 2, size, ..PatchPart::default() };
            let mut data = Vec::new();
            loop {
                let page = read(&FILES.concat(), part);
                data.extend(page.data);
                part.offset = data.len() as u64;
                if !page.has_more {
                    break;
                }
            }
            assert_eq!(data, FILES[1..3].concat().as_bytes());
        }
    }

    #[test]
    fn a_list_that_outgrows_its_page_says_so() {
        let page = read(&FILES.concat(), PatchPart { list: true, size: 1, ..PatchPart::default() });
        assert_eq!((page.files.len(), page.has_more), (1, true));
    }
}
