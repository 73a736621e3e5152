//! The lines that store a script and start it, such that a heap as small as a micro:bit's holds as much as it can.

use super::source::{parts, pieces, python_literal, without_comments};

/// Removes our name, whichever of these lines have run.
pub(super) const DROP_LIST: &str = "_boardhand=0;del _boardhand";
/// Gives its value, and removes the name before the script can see it.
const TAKE: &str = "globals().pop('_boardhand')";
const COLLECT: &str = ";__import__('gc').collect()";
/// A damaged line is typed again whole.
const PIECE: usize = 100;
/// The least that is compiled at once, where the heap is too small for all.
const PART: usize = 150;

// What MicroPython needs of its heap, as seen on a micro:bit.

/// To compile one byte of a script.
const HEAP_PER_BYTE: usize = 12;
/// With less to spare, garbage between the pieces would leave no block large enough for the parser.
const AMPLE_HEAP: usize = 16 * 1024;
/// With less beside the pieces, the REPL cannot even parse the line that would free them.
const RESERVE: usize = 2800;
/// For a piece's header, its last block and its place in the list.
const HEAP_PER_PIECE: usize = 30;
/// The editor's history keeps so many of our lines.
const HISTORY_LINES: usize = 8;

/// Yields the arguments of `exec` for each part of the list `t`, whose counts of pieces are `p`. The REPL itself
/// calls that, since a micro:bit's stack has room for few calls. Newlines keep the line numbers.
const EACH_PART: [&str; 2] = [
    "def _boardhand(t,p,g):\n del globals()['_boardhand'];f=__import__('gc').collect\n",
    " n=0\n for c in p:s='\\n'*n+''.join(t[:c]);del t[:c];n=s.count('\\n');f();yield s,g\n",
];
/// Goes between those two. A micro:bit has no `compile`, so each later part is run behind a statement that fails.
const CHECK_SYNTAX: &str = " a=n=0
 for c in p:
  f()
  try:n and exec('1//0'+'\\n'*n+''.join(t[a:a+c]))
  except ZeroDivisionError:pass
  while c:n+=t[a].count('\\n');a+=1;c-=1
";

/// Where a script's names go.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Names {
    Shared,
    /// For a script of our own. It is short and its syntax is sound, so it is compiled in the least heap.
    Private,
}

pub(super) struct Plan {
    /// They run nothing of the script.
    pub(super) lines: Vec<String>,
    pub(super) start: String,
}

impl Plan {
    pub(super) fn whole(script: &str, names: Names) -> Self {
        let globals = if names == Names::Private { ",{}" } else { "" };
        Self { lines: fill_list(&pieces(script, PIECE), ""), start: format!("exec(''.join({TAKE}){globals})") }
    }

    /// `None` if the script does not fit into `free` bytes.
    pub(super) fn for_heap(script: &str, names: Names, free: usize) -> Option<Self> {
        if free >= AMPLE_HEAP + HEAP_PER_BYTE * script.len() {
            return Some(Self::whole(script, names));
        }
        let script = without_comments(script);
        let parts = parts(&script, if names == Names::Private { 1 } else { PART });
        // A `const` whose name starts with `_` is known only within what is compiled with it.
        let is_large = names == Names::Private || free < HEAP_PER_BYTE * script.len();
        let is_cut = is_large && parts.len() > 2 && !script.contains("const(");
        let (mut plan, joined) =
            if is_cut { (Self::in_parts(&parts, names), 0) } else { (Self::whole(&script, names), script.len()) };
        plan.lines.iter_mut().for_each(|line| *line += COLLECT);
        let history: usize = plan.lines.iter().rev().take(HISTORY_LINES).map(String::len).sum();
        let needed = script.len() + HEAP_PER_PIECE * plan.lines.len() + history + joined + RESERVE;
        // Short comments take the place of the long lines in that history, which lie scattered over the heap.
        plan.lines.extend((1..HISTORY_LINES).map(|number| format!("#{number}")).chain([COLLECT[1..].into()]));
        (needed <= free).then_some(plan)
    }

    fn in_parts(parts: &[&str], names: Names) -> Self {
        let parts = Vec::from_iter(parts.iter().map(|part| pieces(part, PIECE)));
        let counts = String::from_iter(parts.iter().map(|part| format!("{},", part.len())));
        let (globals, check) = if names == Names::Private { ("{}", "") } else { ("globals()", CHECK_SYNTAX) };
        // The generator comes first, while there is room to compile it, and then waits at the list's end.
        let Self { mut lines, start } = Self::whole(&EACH_PART.join(check), Names::Shared);
        lines.push(start);
        lines.extend(fill_list(&parts.concat(), "+[_boardhand]"));
        let start = format!("for _boardhand in _boardhand.pop()(_boardhand,({counts}),{globals}):exec(*{TAKE})");
        Self { lines, start }
    }
}

/// A piece that is missing leaves a 0 in the list, which then cannot be joined.
fn fill_list(pieces: &[&str], more: &str) -> Vec<String> {
    let assign = |(index, piece): (usize, &&str)| format!("_boardhand[{index}]={}", python_literal(piece));
    let list = format!("_boardhand=list(bytes({})){more}", pieces.len());
    [list].into_iter().chain(pieces.iter().enumerate().map(assign)).collect()
}
