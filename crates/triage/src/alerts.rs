//! Single lines that mean trouble.

use std::sync::LazyLock;

use regex::{Regex, RegexSet};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{clues::Clues, text::ascii_regex};

pub(crate) const KERNEL_PANIC: &str = "kernel_panic";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Warning,
    Error,
    Fatal,
}

pub struct Pattern {
    pub name: &'static str,
    pub severity: Severity,
    /// Lower-case words, one of which is in every match. Most lines have none, and cost no more.
    clues: &'static [&'static str],
    regex: &'static str,
}

/// A pattern, and the text that it matched.
pub struct Match<'a> {
    pub pattern: &'static Pattern,
    pub matched: &'a str,
}

/// A driver's name as a word, or as part of one like `i2c_designware`, and then a fault.
macro_rules! fault_of {
    ($driver:literal) => {
        fault_of!($driver, "errors?")
    };
    ($driver:literal, $fault:literal) => {
        concat!("(^|[^a-z])(", $driver, r")([^a-z].*?)?\b(", $fault, r")\b")
    };
}

const fn pattern(
    name: &'static str,
    severity: Severity,
    clues: &'static [&'static str],
    regex: &'static str,
) -> Pattern {
    Pattern { name, severity, clues, regex }
}

/// The first that matches a line names it, so the particular comes before the general.
pub static PATTERNS: [Pattern; 13] = {
    use Severity::{Error, Fatal, Warning};
    [
        pattern(KERNEL_PANIC, Fatal, &["kernel panic"], r"kernel panic"),
        pattern("oom", Error, &["out of memory", "oom"], r"out of memory|\boom[ -]killer\b"),
        pattern(
            "segfault",
            Error,
            &["segmentation fault", "segfault at", "unhandled exception"],
            r"segmentation fault|\bsegfault at\b|\]: unhandled exception: [di]abt",
        ),
        pattern(
            "watchdog_timeout",
            Error,
            &["watchdog", "wdt"],
            r"(watchdog|wdt).*?(time[ -]?out|timed out|expired|soft lockup|hard lockup)",
        ),
        pattern("gpio_error", Error, &["gpio"], fault_of!("gpio(chip|lib)?")),
        pattern("i2c_error", Error, &["i2c"], fault_of!("[a-z]{0,4}i2c")),
        pattern("spi_error", Error, &["spi"], fault_of!("(q|o|ec|c|lp|mc|flex)?spi(dev)?")),
        pattern("uart_error", Error, &["uart", "usart", "serial"], fault_of!("[a-z]{0,4}us?art|serial")),
        pattern("nand_error", Error, &["nand"], fault_of!("(raw|spi|one|brcm)?nand", "errors?|fail(ed|ure|s)?")),
        pattern("emmc_error", Error, &["mmc"], concat!(fault_of!("(e|sd|dw)?mmc(blk)?"), r"|i/o error, dev mmcblk")),
        pattern("bus_error", Error, &["bus error"], r"\bbus error"),
        pattern(
            "mount_error",
            Error,
            &["mount"],
            concat!(fault_of!("(re)?mount(ing)?", "fail(ed|ure|s)?"), r"|(failed|unable) to mount"),
        ),
        pattern("network_down", Warning, &["link", "network"], r"\blink (is )?down\b|network (is )?unreachable"),
    ]
};

/// What healthy systems print, in the same words: settings, counts of zero, and suspend and resume.
const HARMLESS: &str = r"(?ix)
    (watchdog|wdt) .* (
        time.?out \s* ([=:(]|is|of|to|set|value)? [\sa-z]{0,12} \d | \d+ \s* (s|ms|sec|seconds?) \s time.?out
        | (initial|default|max|min|pre|set|setting|using) [\s_-]? time.?out | _timeout
    )
    | oom\ killer\ (en|dis)abled | sata\ link\ down
    | \b (0|no) \ (errors?|failures?) \b | errors? \s* [=:] \s* 0 \b | errors=(remount|continue|panic)
    | error\ -517 \b";

/// Talk of panics that have not happened.
const PANIC_TALK: &str = r"(?x)
    ---\[\ end\ kernel\ panic | \b (on|upon|after|for|of|no) \ (a\ )? kernel\ panic
    | kernel\ panic (s\b | \ (handl|notif|log|dump|time.?out|support|record|report|on\b))";

fn compile(regex: &str) -> Regex {
    ascii_regex(&format!("(?i){regex}"))
}

/// Whether `line` may tell of trouble, by itself or as a crash's heading. For most lines this is the only search.
pub(crate) fn has_clue(line: &str) -> bool {
    static CLUES: LazyLock<Clues> = LazyLock::new(|| {
        let own = PATTERNS.iter().flat_map(|pattern| pattern.clues).copied();
        Clues::new(own.chain(crate::crash::CLUES.split('|')).collect())
    });
    CLUES.are_in(line)
}

/// The trouble that `line` tells of, if any.
pub(crate) fn scan(line: &str) -> Option<Match<'_>> {
    static REGEXES: LazyLock<[Regex; 13]> = LazyLock::new(|| PATTERNS.each_ref().map(|it| compile(it.regex)));
    static ANY: LazyLock<RegexSet> = LazyLock::new(|| RegexSet::new(REGEXES.iter().map(Regex::as_str)).expect("valid"));
    static EXCUSES: LazyLock<[Regex; 2]> = LazyLock::new(|| [HARMLESS, PANIC_TALK].map(compile));
    let at = ANY.is_match(line).then(|| ANY.matches(line).iter().next()).flatten()?;
    let (pattern, found) = (&PATTERNS[at], REGEXES[at].find(line)?);
    let excuse = &EXCUSES[usize::from(pattern.name == KERNEL_PANIC)];
    (!excuse.is_match(line)).then(|| Match { pattern, matched: found.as_str().trim() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn trouble_gets_its_name() {
        let cases = [
            ("kernel_panic", "[    2.749479] Kernel panic - not syncing: sysrq triggered crash"),
            ("kernel_panic", "Kernel panic - not syncing: watchdog pretimeout event"),
            ("oom", "Out of memory: Killed process 140 (awk) total-vm:201000kB"),
            ("oom", "awk invoked oom-killer: gfp_mask=0x140cca"),
            ("oom", "OOM killer chose camd"),
            ("segfault", "Segmentation fault (core dumped)"),
            ("segfault", "sh[136]: segfault at 7ffd7e7d9fc8 ip 000000000053069d error 6 in busybox"),
            ("segfault", "sh[136]: unhandled exception: DABT (lower EL), ESR 0x0000000092000047"),
            ("watchdog_timeout", "watchdog: watchdog0: timeout, resetting"),
            ("watchdog_timeout", "watchdog timeout"),
            ("watchdog_timeout", "NETDEV WATCHDOG: eth0 (fec): transmit queue 0 timed out"),
            ("watchdog_timeout", "watchdog: BUG: soft lockup - CPU#0 stuck for 22s!"),
            ("bus_error", "Bus error"),
            ("gpio_error", "gpio-keys: probe of keys failed with error -22"),
            ("i2c_error", "i2c_designware 1000.i2c: transfer error"),
            ("i2c_error", "i2c i2c-0: bus error"),
            ("spi_error", "spi0.0: transfer error -110"),
            ("uart_error", "imx-uart 30860000.serial: DMA transaction error."),
            ("uart_error", "serial error: framing"),
            ("mount_error", "mount: mounting /dev/sda1 on /mnt failed: No such device"),
            ("mount_error", "[FAILED] Failed to mount /data."),
            ("network_down", "fec 2188000.ethernet eth0: Link is Down"),
            ("network_down", "ping: sendto: Network is unreachable"),
            ("network_down", "eth0: link down"),
            ("nand_error", "nand: uncorrectable ECC error"),
            ("nand_error", "nand_erase_nand: erase failed at 0x200000"),
            ("emmc_error", "mmc0: error -110 whilst initialising SD card"),
            ("emmc_error", "I/O error, dev mmcblk0, sector 2048"),
        ];
        for (name, line) in cases {
            assert!(has_clue(line), "{line}");
            assert_eq!(scan(line).map(|found| found.pattern.name), Some(name), "{line}");
        }
        assert!(PATTERNS.iter().all(|pattern| cases.iter().any(|(name, _)| *name == pattern.name)));
    }

    #[test]
    fn healthy_lines_raise_nothing() {
        for line in [
            "watchdog: timeout set to 60s",
            "imx2-wdt 20bc000.watchdog: timeout 60 sec (nowayout=0)",
            "WDT:   Started watchdog@30280000 with servicing (60s timeout)",
            "omap_wdt: OMAP Watchdog Timer Rev 0x01: initial timeout 60 sec",
            "continuing despite the error",
            "the amount that failed",
            "OOM killer enabled.",
            "EXT4-fs (mmcblk0p2): re-mounted. Opts: errors=remount-ro",
            "i2c 0-0050: self test: 0 errors",
            "spi-nor spi0.0: probe deferred with error -517",
            "ata1: SATA link down (SStatus 0 SControl 300)",
            "[  OK  ] Started Kernel panic handler.",
            "ramoops: console is saved on kernel panic",
            "eth0: Link is Up - 1Gbps/Full",
            "---[ end Kernel panic - not syncing: sysrq triggered crash ]---",
        ] {
            assert_eq!(scan(line).map(|found| found.pattern.name), None, "{line}");
        }
    }
}
