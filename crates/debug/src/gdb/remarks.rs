//! What gdb tells of a run only in words.

#[derive(Default)]
pub(crate) struct Remarks {
    /// The last child that the program has forked.
    pub(crate) forked: Option<u32>,
    /// Why a condition could not be tested. gdb then stops as if it were true.
    pub(crate) condition_error: Option<String>,
    /// Whether a breakpoint or a watchpoint could not be set.
    pub(crate) lacks_trap: bool,
}

impl Remarks {
    pub(super) fn hear(&mut self, text: &str) {
        let mut lines = text.lines();
        while let Some(line) = lines.next() {
            if let Some(rest) = line.strip_prefix("[Detaching after fork from child process ") {
                self.forked = rest.trim_end_matches(']').parse().ok();
            } else if line.starts_with("Error in testing") {
                self.condition_error = Some(format!("{:.200}", lines.next().unwrap_or_default()));
            }
            self.lacks_trap |= line.starts_with("Could not insert") || line.starts_with("Cannot insert");
        }
    }
}
