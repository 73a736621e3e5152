//! The errors and warnings in the output of a build: of gcc, clang, as, ld and make.

use std::sync::LazyLock;

use boardhand_console::{Cursor, Line};
use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::{
    Severity,
    text::{ascii_regex, clip},
};

/// How many different errors are listed, and as many warnings. The first are the ones that matter.
const MAX_LISTED: usize = 100;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Diagnostics {
    /// All errors, including repeats and those that are not listed.
    pub error_count: u64,
    /// All warnings, including repeats and those that are not listed.
    pub warning_count: u64,
    pub errors: Vec<Diagnostic>,
    pub warnings: Vec<Diagnostic>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Diagnostic {
    /// The line as it was printed.
    pub text: String,
    pub file: Option<String>,
    pub line: Option<u32>,
    pub column: Option<u32>,
    /// How often it was printed.
    pub count: u64,
    /// Where it is in the log.
    pub cursor: Cursor,
}

/// `main.c:3:5`, with perhaps a drive before it, or a linker's `main.c:(.text+0x5)`.
const PLACE: &str =
    r"(?<file>(?:[A-Za-z]:)?[^:\s][^:]*):(?:(?<line>\d+)(?::(?<column>\d+))?|(?:\d+:)?\([^()]+\+0x[0-9a-f]+\))";
/// What may stand before and after a tool's name: a folder and a target, a version and `.exe`.
const BEFORE_TOOL: &str = r"(?:(?:[A-Za-z]:)?[^:]*[/\\])?(?:[\w.]+-)*";
const AFTER_TOOL: &str = r"(?:-[\d.]+)?(?:\.exe)?(?:\[\d+\])?";

/// The first that matches a line judges it. `None` is for times and remarks that only look like more.
static FORMS: LazyLock<Vec<(Option<Severity>, Regex)>> = LazyLock::new(|| {
    let tool = |names: &str| format!("{BEFORE_TOOL}(?:{names}){AFTER_TOOL}:");
    let compiler = tool(r"g?cc|[cg]\+\+|cc1(?:plus)?|lto1|lto-wrapper|collect2|clang(?:\+\+)?|as|ninja");
    let (linker, make) = (tool(r"ld(?:\.\w+)?|lld"), tool("g?make"));
    let speaker = format!(r"(?:{PLACE}:|<command[ -]line>:|{compiler})");
    let (error, warning) = (Some(Severity::Error), Some(Severity::Warning));
    let forms = [
        (None, r"(?:.*[ \[T])?\d\d:\d\d:\d\d: ".to_owned()),
        (None, format!(r"{make} \*\*\* (?:Waiting for unfinished|(?:\[.*\] )?Deleting )")),
        (None, format!(r"{linker} (?:.*: in function .*:$|skipping incompatible|NOTE:|note:)")),
        (None, format!(r"(?:{linker} )?{PLACE}: (?:note:|first defined here|more undefined references)")),
        (error, format!(r"{speaker} (?:(?:[Ff]atal |internal compiler )?error|Error|sorry, unimplemented):")),
        (warning, format!(r"(?:{linker} )?{speaker} [Ww]arning:")),
        (error, format!(r"(?:{linker} )?(?:\S+\.o\)?:)?{PLACE}: (?:undefined ref|multiple def|relocation trunc)")),
        (warning, format!(r"(?:{linker}|{make}) (?:.*: )?[Ww]arning:")),
        (error, format!(r"{linker}(?:{PLACE}:)? ")),
        (error, format!(r"(?:{make}|{PLACE}:) \*\*\* ")),
        (error, format!(r"{make} .*: (?:No such file or directory|Command not found|Permission denied)$")),
        (error, "ERROR: modpost: ".to_owned()),
        (warning, "WARNING: modpost: ".to_owned()),
    ];
    forms.into_iter().map(|(severity, form)| (severity, ascii_regex(&format!("^{form}")))).collect()
});

/// One of these is in every form. Most lines have none, and cost no more.
static CLUES: LazyLock<Regex> = LazyLock::new(|| {
    ascii_regex(
        r"rror:|arning:|sorry, |\*\*\* |ld[\w.-]*:|make[\w.\[\]]*: |modpost: |: (undefined ref|multiple def|relocation trunc)",
    )
});

impl Diagnostics {
    pub fn push(&mut self, line: &Line) {
        let text = line.text.trim_end();
        // A compiler quotes source under its messages, indented.
        if !CLUES.is_match(text) || text.starts_with(' ') {
            return;
        }
        let Some((Some(severity), form)) = FORMS.iter().find(|(_, form)| form.is_match(text)) else { return };
        let (count, listed) = match severity {
            Severity::Warning => (&mut self.warning_count, &mut self.warnings),
            _ => (&mut self.error_count, &mut self.errors),
        };
        *count += 1;
        let shown = clip(text);
        if let Some(earlier) = listed.iter_mut().find(|earlier| earlier.text == shown) {
            earlier.count += 1;
        } else if listed.len() < MAX_LISTED {
            let place = form.captures(text);
            let part = |name| Some(place.as_ref()?.name(name)?.as_str());
            let number = |name| part(name)?.parse().ok();
            let (file, column, cursor) = (part("file").map(clip), number("column"), line.start);
            listed.push(Diagnostic { text: shown, file, line: number("line"), column, count: 1, cursor });
        }
    }

    pub fn is_empty(&self) -> bool {
        self.error_count + self.warning_count == 0
    }

    /// Lists only what fits into `budget` characters, errors first. Returns how many that takes.
    pub fn fit(&mut self, budget: usize) -> usize {
        // In JSON the file is there twice, and the other fields take room too.
        let cost = |it: &Diagnostic| it.text.len() + it.file.as_ref().map_or(0, String::len) + 60;
        let mut used = 0;
        for listed in [&mut self.errors, &mut self.warnings] {
            let fits = |it: &&Diagnostic| (used + cost(it) <= budget).then(|| used += cost(it)).is_some();
            let fitting = listed.iter().take_while(fits).count();
            listed.truncate(fitting);
        }
        used
    }

    /// Every field that holds the build's own text.
    pub fn texts(&mut self) -> impl Iterator<Item = &mut String> {
        self.errors.iter_mut().chain(&mut self.warnings).flat_map(|it| it.file.iter_mut().chain([&mut it.text]))
    }
}

#[cfg(test)]
mod tests {
    use boardhand_console::LineKind;

    use super::*;

    fn read<'a>(lines: impl IntoIterator<Item = &'a str>) -> Diagnostics {
        let mut diagnostics = Diagnostics::default();
        for (start, text) in (0..).zip(lines) {
            diagnostics.push(&Line { start, end: start + 1, text: text.into(), kind: LineKind::Whole });
        }
        diagnostics
    }

    #[test]
    fn an_error_has_its_place() {
        for (text, place) in [
            ("src/a.c:3:5: error: use of undeclared identifier 'x'", "src/a.c:3:5"),
            ("a.c:1:10: fatal error: 'pins.h' file not found", "a.c:1:10"),
            (r"C:\My Work\a.c:7:2: error: unused variable 'n' [-Werror,-Wunused-variable]", r"C:\My Work\a.c:7:2"),
            ("a.c:9:1: internal compiler error: Segmentation fault", "a.c:9:1"),
            ("start.S:12: Error: bad instruction `mvo r0,r1'", "start.S:12"),
            ("a.c:(.text+0x5): undefined reference to `blink'", "a.c"),
            ("/usr/bin/ld: /src/a.c:4: undefined reference to `blink'", "/src/a.c:4"),
            ("/src/a.c:4:(.text.main+0x8): undefined reference to `blink'", "/src/a.c"),
            (
                "/usr/bin/ld: b.o:/src/b.c:1: multiple definition of `led'; a.o:/src/a.c:1: first defined here",
                "/src/b.c:1",
            ),
            ("/opt/bin/arm-none-eabi-ld:flash.ld:31: syntax error", "flash.ld:31"),
            ("Makefile:4: *** missing separator.  Stop.", "Makefile:4"),
            ("/opt/gcc/arm-none-eabi/bin/ld.exe: region `FLASH' overflowed by 212 bytes", ""),
            ("/usr/bin/ld: cannot find -lsensor: No such file or directory", ""),
            ("ld.lld: error: undefined symbol: blink", ""),
            ("clang-17: error: linker command failed with exit code 1 (use -v to see invocation)", ""),
            ("aarch64-linux-gnu-gcc: error: unrecognized command-line option '-mthumb'", ""),
            ("collect2: error: ld returned 1 exit status", ""),
            ("make[2]: *** [scripts/Makefile.build:250: cam.o] Error 1", ""),
            ("make: arm-none-eabi-gcc: No such file or directory", ""),
            ("ERROR: modpost: \"cam_reset\" [cam.ko] undefined!", ""),
        ] {
            let found = read([text]);
            assert_eq!((found.error_count, found.warning_count), (1, 0), "{text}");
            let Diagnostic { file, line, column, .. } = found.errors[0].clone();
            let numbers = [line, column].into_iter().flatten().map(|number| number.to_string());
            assert_eq!(Vec::from_iter(file.into_iter().chain(numbers)).join(":"), place, "{text}");
        }
    }

    #[test]
    fn a_warning_is_no_error() {
        for text in [
            "a.c:2:7: warning: unused variable 'error' [-Wunused-variable]",
            "a.c:2:7: warning: #warning error: soon [-Wcpp]",
            "clang: warning: argument unused during compilation: '-pie' [-Wunused-command-line-argument]",
            "/usr/bin/ld: warning: app.elf has a LOAD segment with RWX permissions",
            "a.c:(.text+0x15): warning: the `gets' function is dangerous and should not be used.",
            "Makefile:9: warning: overriding recipe for target 'all'",
            "make: Warning: File 'a.c' has modification time 31 s in the future",
        ] {
            let found = read([text]);
            assert_eq!((found.error_count, found.warning_count), (0, 1), "{text}");
        }
    }

    #[test]
    fn other_talk_is_neither() {
        for text in [
            "gcc -Werror -c error.c -o error.o",
            "  CC      drivers/error_report.o",
            "    4 |   puts(\"a.c:1: error: no\");",
            "a.c:3:5: note: each undeclared identifier is reported only once",
            "/usr/bin/ld: a.o: in function `main':",
            "make[1]: Entering directory '/src'",
            "make: *** Waiting for unfinished jobs....",
            "make: [Makefile:2: clean] Error 1 (ignored)",
            "2 warnings and 1 error generated.",
            "build: 3 targets",
            "Jan  5 09:30:14 cam sshd[90]: error: no host key",
            "09:30:14: error: no host key",
        ] {
            assert_eq!(read([text]), Diagnostics::default(), "{text}");
        }
    }

    #[test]
    fn repeats_fold_and_errors_outlast_warnings() {
        let warnings = Vec::from_iter((0..500).map(|line| format!("a.h:{}:1: warning: old", line / 2)));
        let mut found = read(warnings.iter().map(String::as_str).chain(["a.c:1:1: error: bad"]));
        assert_eq!((found.warning_count, found.warnings.len(), found.warnings[0].count), (500, MAX_LISTED, 2));
        assert!(found.fit(200) <= 200);
        assert_eq!((found.errors[0].cursor, found.warnings.len(), found.warning_count), (500, 1, 500));
    }
}
