//! The commands that every simulated system has, for tests to run.

use std::time::Duration;

use super::console::Console;
use super::logger::Level;

/// Long enough for `working` to arrive alone.
const TIME_TO_CRASH: Duration = Duration::from_millis(50);

/// How a command ended. Each system has its own words for the last two.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Done,
    Reset,
    Failed,
    NotFound,
}

pub async fn run(console: &mut Console<'_, '_>, words: &[&str]) -> Outcome {
    try_run(console, words).await.unwrap_or(Outcome::Failed)
}

/// `None` means a bad argument.
async fn try_run(console: &mut Console<'_, '_>, words: &[&str]) -> Option<Outcome> {
    match *words {
        [] => {}
        ["echo", ref words @ ..] => console.say(&(words.join(" ") + "\n")).await,
        ["args", ref words @ ..] => {
            for word in words {
                console.say(&format!("[{word}]\n")).await;
            }
        }
        ["count"] => {
            console.count += 1;
            console.say(&format!("count {}\n", console.count)).await;
        }
        ["lines", count] => print_lines(console, count.parse().ok()?, Duration::ZERO).await,
        ["lines", count, gap] => {
            print_lines(console, count.parse().ok()?, Duration::from_millis(gap.parse().ok()?)).await;
        }
        ["sleep", seconds] => console.sleep(Duration::try_from_secs_f64(seconds.parse().ok()?).ok()?).await,
        ["log", ref words @ ..] => console.logger.log(Level::Info, words.join(" ")),
        ["crash"] => {
            console.say("working\n").await;
            console.sleep(TIME_TO_CRASH).await;
            return Some(Outcome::Reset);
        }
        ["fail" | "count" | "lines" | "sleep" | "crash", ..] => return Some(Outcome::Failed),
        _ => return Some(Outcome::NotFound),
    }
    Some(Outcome::Done)
}

async fn print_lines(console: &Console<'_, '_>, count: usize, gap: Duration) {
    for number in 1..=count {
        console.say(&format!("line {number}\n")).await;
        if !gap.is_zero() {
            console.sleep(gap).await;
        }
    }
}

/// The words of a line at a shell that has quotes but no expansion. The line's end closes an open quote.
pub fn split(line: &str, quotes: &[char]) -> Vec<String> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    for c in line.chars() {
        match quote {
            Some(open) if c == open => quote = None,
            None if c == ' ' => words.extend(word.take()),
            None if quotes.contains(&c) => {
                quote = Some(c);
                word.get_or_insert_default();
            }
            _ => word.get_or_insert_default().push(c),
        }
    }
    words.extend(word);
    words
}

/// Slice patterns need `&str`.
pub fn borrowed(words: &[String]) -> Vec<&str> {
    words.iter().map(String::as_str).collect()
}
