//! What differs between dialects in how a line is typed, checked and cleared.

use boardhand_triage::Prompt;

#[derive(Clone, Copy)]
pub struct LineRules {
    pub(crate) prompt: Prompt,
    /// Its lines print markers, so the dialect itself tells the session where their echo ends.
    pub(crate) has_markers: bool,
    /// A command is quoted, split over short lines and counted, and prints a marker when it starts.
    /// So a damaged one cannot run, and its echo may be mixed with other output.
    pub(crate) verifies_command: bool,
    /// Its editor may end a full row with a newline, and blanks at a line's end do no harm.
    pub(crate) pads_full_row: bool,
    /// An answer to a terminal query that no program has read stays in its line.
    pub(crate) keeps_query_answers: bool,
    /// It cuts a long line and runs the rest, so the echo is checked even on a reliable link.
    pub(crate) cuts_long_lines: bool,
    /// A line can be typed as a comment, whose `#` is deleted once the rest has been echoed.
    pub(crate) guards_with_comment: bool,
    /// A line is cleared with Ctrl-C, and Ctrl-U is not tried first.
    pub(crate) clears_with_ctrl_c: bool,
    /// It redraws the line as it is typed, so on a reliable link no echo is awaited.
    pub(crate) redraws_line: bool,
    /// It always echoes exactly what was typed, however late.
    pub(crate) echoes_exactly: bool,
    /// Nothing is known of the program beyond what tests of its editor show.
    pub(crate) is_unknown_program: bool,
    /// Those tests have been made, and `LineEditor` holds their results.
    pub(crate) has_tested_editor: bool,
}

impl LineRules {
    /// For a login, or anything that has not been identified.
    pub(crate) const UNKNOWN: Self = Self { is_unknown_program: true, ..Self::plain(Prompt::Application) };

    /// For a REPL or a firmware's shell, once its editor has been tested.
    pub(crate) const TESTED: Self = Self { has_tested_editor: true, ..Self::UNKNOWN };

    pub(crate) const fn plain(prompt: Prompt) -> Self {
        Self {
            prompt,
            has_markers: false,
            verifies_command: false,
            pads_full_row: false,
            keeps_query_answers: false,
            cuts_long_lines: false,
            guards_with_comment: false,
            clears_with_ctrl_c: false,
            redraws_line: false,
            echoes_exactly: false,
            is_unknown_program: false,
            has_tested_editor: false,
        }
    }
}
