//! Unified diffs as models write them.
//!
//! A hunk ends where the next begins, whatever its header counts, so no change is dropped. Lines
//! are compared without their endings, and keep those that they have.

use boardhand_api::Error;

use super::text::{TextFile, mismatch};

/// How many lines may be compared in looking for hunks, which could take hours in a file of identical lines.
const MAX_COMPARISONS: usize = 50_000_000;

#[derive(Default)]
struct Hunk<'a> {
    /// The first line on each side, if the header tells.
    starts: Option<(usize, usize)>,
    /// Each with its sign.
    lines: Vec<(char, &'a str)>,
    /// Whether the old side, and the new, end without a newline.
    lacks_newline: (bool, bool),
}

/// A line of the file, and its ending.
type Line<'a> = (&'a str, &'a str);

pub(super) fn apply(text: &TextFile, patch: &str) -> Result<String, Error> {
    let old: Vec<Line> = text.content.split_inclusive('\n').map(|line| line.split_at(bare(line).len())).collect();
    let (mut new, mut taken): (Vec<Line>, _) = (Vec::new(), 0);
    let mut lacks_newline = old.last().is_some_and(|(_, ending)| ending.is_empty());
    let mut comparisons = 0;
    for (number, hunk) in (1..).zip(parse(patch)?) {
        let at = hunk
            .place(&old, taken, new.len(), &mut comparisons)
            .map_err(|why| mismatch(format!("HunkMismatch: hunk {number} {why}")))?;
        new.extend(&old[taken..at]);
        taken = at;
        for &(sign, line) in &hunk.lines {
            match sign {
                '+' => new.push((line, "")),
                ' ' => new.push(old[taken]),
                _ => {}
            }
            taken += usize::from(sign != '+');
        }
        if taken == old.len() && hunk.lacks_newline != (false, false) {
            lacks_newline = hunk.lacks_newline.1;
        }
    }
    new.extend(&old[taken..]);
    let ended = new.iter().enumerate().flat_map(|(index, &(line, ending))| match ending {
        _ if lacks_newline && index + 1 == new.len() => [line, ""],
        "" => [line, text.line_ending()],
        _ => [line, ending],
    });
    Ok(ended.collect())
}

fn bare(line: &str) -> &str {
    line.strip_suffix('\n').map_or(line, |line| line.strip_suffix('\r').unwrap_or(line))
}

fn parse(patch: &str) -> Result<Vec<Hunk<'_>>, Error> {
    // A diff of a file with a byte order mark has that in its first line.
    let lines: Vec<_> = patch.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).lines().collect();
    let mut hunks: Vec<Hunk> = Vec::new();
    for (index, line) in lines.iter().enumerate() {
        if let Some(header) = line.strip_prefix("@@") {
            hunks.push(Hunk { starts: starts(header), ..Hunk::default() });
            continue;
        }
        let Some(hunk) = hunks.last_mut() else { continue };
        let goes_on_with = |starts: [&str; 3]| {
            starts
                .iter()
                .enumerate()
                .all(|(ahead, start)| lines.get(index + ahead).is_some_and(|line| line.starts_with(start)))
        };
        if line.starts_with("diff ") || goes_on_with(["--- ", "+++ ", "@@"]) {
            return Err(Error::invalid(format!("line {} of `patch` starts a second file", index + 1)));
        }
        // Editors drop the blank of an empty context line.
        match line.chars().next().unwrap_or(' ') {
            sign @ (' ' | '+' | '-') => {
                hunk.lines.push((sign, line.get(1..).unwrap_or_default().trim_start_matches('\u{feff}')));
            }
            '\\' => {
                let sign = hunk.lines.last().map_or(' ', |(sign, _)| *sign);
                hunk.lacks_newline = (hunk.lacks_newline.0 || sign != '+', hunk.lacks_newline.1 || sign != '-');
            }
            _ => {
                return Err(Error::invalid(format!(
                    "line {} of `patch` starts with none of + - and a blank",
                    index + 1
                )));
            }
        }
    }
    if hunks.iter().flat_map(|hunk| &hunk.lines).all(|(sign, _)| *sign == ' ') {
        return Err(Error::invalid(
            "`patch` changes nothing: it needs a line that starts with @@, and then + or - lines",
        ));
    }
    Ok(hunks)
}

fn starts(header: &str) -> Option<(usize, usize)> {
    let mut ranges = header.split_whitespace();
    let mut start = |sign| ranges.next()?.strip_prefix(sign)?.split([',', '@']).next()?.parse::<u32>().ok();
    Some((start('-')? as usize, start('+')? as usize))
}

impl Hunk<'_> {
    /// Where in `old` this applies, when `taken` of its lines have become `made` new ones.
    fn place(&self, old: &[Line], taken: usize, made: usize, comparisons: &mut usize) -> Result<usize, String> {
        let side = |other| self.lines.iter().filter(move |(sign, _)| *sign != other).map(|(_, line)| *line);
        let wanted: Vec<_> = side('+').collect();
        let agreement = |at: usize| old.iter().skip(at).zip(&wanted).take_while(|((line, _), it)| line == *it).count();
        let fits = |at: &usize| (taken..=old.len()).contains(at) && agreement(*at) == wanted.len();
        // An empty side names the line before it.
        let index = |start: usize, is_empty: bool| if is_empty { start } else { start.saturating_sub(1) };
        let stated = self.starts.into_iter().flat_map(|(old_start, new_start)| {
            // pty-mcp-server counts the earlier hunks' lines into both numbers, and diff only into the second.
            let by_old = index(old_start, wanted.is_empty());
            let shifted = |index: usize| (index + taken).checked_sub(made);
            let by_new = shifted(index(new_start, side('-').next().is_none()));
            if taken == made { [Some(by_old), None, None] } else { [by_new, shifted(by_old), Some(by_old)] }
        });
        if let Some(at) = stated.flatten().find(fits) {
            return Ok(at);
        }
        let mut found = None;
        for at in taken..=old.len() {
            let agreement = agreement(at);
            *comparisons += 1 + agreement;
            if *comparisons > MAX_COMPARISONS {
                return Err("does not match where its header says, and the file is too large to search".into());
            }
            if agreement == wanted.len()
                && let Some(first) = found.replace(at)
            {
                let (first, second) = (first + 1, at + 1);
                return Err(format!(
                    "does not match where its header says, and could mean line {first} or line {second}"
                ));
            }
        }
        found.ok_or_else(|| "matches no lines of the file".into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn patched(content: &str, patch: &str) -> Result<String, String> {
        apply(&TextFile::decode(content.as_bytes()).unwrap(), patch).map_err(|error| error.message)
    }

    #[test]
    fn both_ways_of_numbering_find_the_same_line() {
        for second in ["@@ -4,1 +6,1 @@", "@@ -6,1 +6,1 @@"] {
            let patch = format!("@@ -1,1 +1,3 @@\n a\n+1\n+2\n{second}\n-x\n+y\n");
            assert_eq!(patched("a\nx\nx\nx\nx\nx\n", &patch).unwrap(), "a\n1\n2\nx\nx\ny\nx\nx\n", "{second}");
        }
    }

    #[test]
    fn a_header_that_undercounts_drops_nothing() {
        assert_eq!(patched("a\nb\nc\n", "@@ -1,1 +1,1 @@\n-a\n+A\n b\n-c\n+C\n").unwrap(), "A\nb\nC\n");
    }

    #[test]
    fn lines_keep_their_endings() {
        assert_eq!(patched("a\r\nb\nc\r\nd", "@@\n b\n+new\n c").unwrap(), "a\r\nb\nnew\r\nc\r\nd");
        assert_eq!(patched("a\nb\n", "@@ -2 +2 @@\r\n-b\r\n+B\r\n").unwrap(), "a\nB\n");
    }

    #[test]
    fn the_final_newline_changes_only_when_the_patch_says_so() {
        assert_eq!(patched("a", "@@\n a\n+b\n").unwrap(), "a\nb");
        assert_eq!(patched("a", "@@\n-a\n\\ No newline at end of file\n+a\n").unwrap(), "a\n");
        assert_eq!(patched("a\n", "@@\n-a\n+a\n\\ No newline at end of file\n").unwrap(), "a");
        assert_eq!(patched("", "@@ -0,0 +1 @@\n+a\n").unwrap(), "a\n");
    }

    #[test]
    fn an_empty_side_names_the_line_before() {
        let patch = "@@ -1,0 +2,1 @@\n+1\n@@ -2,1 +2,0 @@\n-b\n@@ -3,0 +4,2 @@\n+2\n+3\n@@ -4,0 +7 @@\n+4\n";
        assert_eq!(patched("a\nb\nc\nd\ne\n", patch).unwrap(), "a\n1\nc\n2\n3\nd\n4\ne\n");
    }

    #[test]
    fn doubt_is_a_refusal() {
        for (patch, cause) in [
            ("@@\n-x\n+y", "line 1 or line 3"),
            ("@@ -1 +1 @@\n-z\n+y", "matches no lines"),
            ("@@ -4294967295 +1 @@\n+y", "could mean"),
            ("@@\n-a\n+b\n--- c\n+++ c\n@@\n-c", "second file"),
            ("@@\n-a\nb", "line 3"),
            ("-a\n+b", "changes nothing"),
        ] {
            assert!(patched("x\na\nx\n", patch).unwrap_err().contains(cause), "{patch}");
        }
    }
}
