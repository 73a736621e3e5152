//! A script at Python's prompt.
//!
//! Its text is stored in a list, by lines of ours that hold string literals, and one more line runs it. So no
//! editor indents it or drops a character, and nothing runs before all of it has arrived.

mod source;

use boardhand_console::Cursor;
use boardhand_profile::{CommandSet, Language, Profile};
use boardhand_session::{Cause, Failure, abridge};

pub use self::source::python_literal;
use super::{
    MAX_LINE, prepare_prompt,
    query::{enter_own_line, query},
};
use crate::{conversation::Conversation, debug, dialects::CommandOutput, line_editor::LineEditor};

const LIST: &str = "_boardhand";
/// Gives the list, and removes its name before the script can see it.
const TAKE_LIST: &str = "globals().pop('_boardhand')";
const DROP_LIST: &str = "_boardhand=0;del _boardhand";
/// A damaged line is typed again whole, and MicroPython keeps the last eight lines on its heap.
const PIECE: usize = 100;

/// What each REPL calls to show a value. With no banner, MicroPython may pass for Python.
const MICROPYTHON_SHOW: &str = "__repl_print__";
const PYTHON_SHOW: &str = "(getattr(__import__('sys'),'displayhook',0)or __repl_print__)";

const FREE_HEAP: &str = "print([__import__('gc').collect(),__import__('gc').mem_free()][1])";
/// About how much heap MicroPython needs to compile one byte of a script.
const HEAP_PER_BYTE: usize = 8;
/// The least that is compiled at once, where the heap is too small for all.
const PART: usize = 200;
/// Runs the list `t` in the parts `p`, each a count of pieces and the number of lines before it. A micro:bit
/// has no `compile`, so the syntax is checked first by running each later part behind a line that fails.
const RUN_PARTS: &str = "\
a=0
for c,n in p:
 try:exec('1//0'+'\\n'*n+''.join(t[a:a+c]) if n else '')
 except ZeroDivisionError:pass
 a+=c
for c,n in p:exec('\\n'*n+''.join(t.pop(0) for a in range(c)),g)";

/// Whether a script that never ran has left its list behind.
#[derive(Clone, Default)]
struct IsListLeft(bool);

/// If `command` is Python that cannot be typed as one line, stores it and returns the line that runs it.
pub(super) async fn store_script(c: &mut Conversation, command: &str) -> Result<Option<String>, Failure> {
    let profile = c.session().profiles().at(c.known_prompt().unwrap_or(&c.snapshot().line));
    let Some(profile) = profile.filter(|profile| profile.language == Some(Language::Python)) else { return Ok(None) };
    if c.state::<IsListLeft>().0 {
        prepare_prompt(c, DROP_LIST).await?;
        drop_list(c).await?;
    }
    let is_typable = command.is_ascii() || !profile.ascii_only;
    if is_typable && !command.contains(char::is_control) && command.len() <= MAX_LINE {
        return Ok(None);
    }
    // No line of ours is longer than a piece and its assignment.
    prepare_prompt(c, &assignment(command.len(), &" ".repeat(PIECE))).await?;
    let script = prepare_script(command, &profile);
    let parts = cut_for_heap(c, &script, &profile).await?;
    let (mut pieces, mut plan, mut lines) = (Vec::new(), String::new(), 0);
    for part in &parts {
        let own = source::pieces(part, PIECE);
        plan += &format!("({},{lines}),", own.len());
        lines += part.matches('\n').count();
        pieces.extend(own);
    }
    debug!("storing a script of {} bytes, in {} pieces and {} parts", script.len(), pieces.len(), parts.len());
    store_pieces(c, &pieces, &profile).await?;
    Ok(Some(match parts.len() {
        1 => format!("exec(''.join({TAKE_LIST}))"),
        _ => format!("exec({},{{'p':({plan}),'t':{TAKE_LIST},'g':globals()}})", python_literal(RUN_PARTS)),
    }))
}

/// Has history show `command` in place of the line that has started it, from `typed_at` to `answer`.
pub(super) fn note_script_started(c: &mut Conversation, command: &str, typed_at: Cursor, answer: Cursor) {
    c.state_mut::<IsListLeft>().0 = false;
    let shown = format!("{}{}", c.state::<LineEditor>().prompt, abridge(command.trim_start(), 200));
    c.session().annotate(typed_at..answer, Some(shown));
}

fn is_micropython(profile: &Profile) -> bool {
    profile.commands == Some(CommandSet::MicroPython)
}

fn prepare_script(command: &str, profile: &Profile) -> String {
    let mut script = source::dedent(&command.replace("\r\n", "\n").replace('\r', "\n"));
    if let Some(range) = source::last_expression(&script) {
        let show = if is_micropython(profile) { MICROPYTHON_SHOW } else { PYTHON_SHOW };
        script.replace_range(range.clone(), &format!("{show}(({}))", &script[range]));
    }
    script + "\n"
}

/// The script as one part, unless only several can be compiled in the board's free heap.
async fn cut_for_heap<'a>(c: &mut Conversation, script: &'a str, profile: &Profile) -> Result<Vec<&'a str>, Failure> {
    let parts = source::parts(script, PART);
    // A `const` whose name starts with `_` is known only within what is compiled with it.
    if is_micropython(profile) && parts.len() > 2 && !script.contains("const(") {
        let free = query(c, FREE_HEAP).await?.iter().find_map(|line| line.text.parse::<usize>().ok());
        if free.is_some_and(|free| free < HEAP_PER_BYTE * script.len()) {
            return Ok(parts);
        }
    }
    Ok(vec![script])
}

/// A piece that is missing leaves a 0 in the list, which then cannot be joined.
async fn store_pieces(c: &mut Conversation, pieces: &[&str], profile: &Profile) -> Result<(), Failure> {
    c.state_mut::<IsListLeft>().0 = true;
    let mut lines = vec![format!("{LIST}=[0]*{}", pieces.len())];
    lines.extend(pieces.iter().enumerate().map(|(index, piece)| assignment(index, piece)));
    for line in lines {
        let lines = Vec::from_iter(enter_own_line(c, &line).await?.into_iter().map(|line| line.text));
        let has_error = lines.iter().any(|line| profile.errors.is_match(line));
        let answer = CommandOutput { exit_code: None, lines };
        let failure = if answer.mentions("MemoryError") {
            Failure::new(Cause::LineTooLong, "the board has too little free memory to hold the script")
        } else if has_error {
            answer.explain(Cause::Changed, "the script could not be stored on the board")
        } else {
            continue;
        };
        return drop_list(c).await.and(Err(failure));
    }
    Ok(())
}

fn assignment(index: usize, piece: &str) -> String {
    format!("{LIST}[{index}]={}", python_literal(piece))
}

async fn drop_list(c: &mut Conversation) -> Result<(), Failure> {
    query(c, DROP_LIST).await?;
    c.state_mut::<IsListLeft>().0 = false;
    Ok(())
}
