//! Cutting a stop down to what its reader can take in.

use super::{Frame, Stop};

/// How much of a stop is shown.
#[derive(Clone, Copy)]
pub struct Detail {
    chars: usize,
    value_chars: usize,
    /// Of each frame.
    variables: usize,
    /// After the one that matters most.
    frames: usize,
}

impl Detail {
    /// It leaves room for the rest of a reply within about 1,500 characters.
    pub const BRIEF: Self = Self { chars: 1200, value_chars: 70, variables: 8, frames: 10 };
    /// For a person, or for one frame that was asked for.
    pub const FULL: Self = Self { chars: 5000, value_chars: 240, variables: 40, frames: 30 };
}

/// So many frames after the one that matters most are worth more than the variables of any other.
const NEAREST_FRAMES: usize = 4;
/// C++ and Rust have names of thousands of characters.
const NAME_CHARS: usize = 160;
const GENERIC_BYTES: usize = 24;

impl Stop {
    pub fn fit(&mut self, detail: Detail) {
        let focus = self.focus();
        self.keep_frames(focus + 1 + detail.frames);
        self.frames.iter_mut().for_each(Frame::shorten_names);
        self.texts().for_each(|text| shorten(text, NAME_CHARS.max(detail.value_chars)));
        for frame in &mut self.frames {
            frame.keep_variables(detail.variables);
            frame
                .arguments
                .iter_mut()
                .chain(&mut frame.locals)
                .for_each(|it| shorten(&mut it.value, detail.value_chars));
        }
        while self.lines().iter().map(|line| line.chars().count() + 1).sum::<usize>() > detail.chars {
            // A handler's own frames, before the focus, matter least.
            let distance = |at: &usize| if *at < focus { usize::MAX } else { at - focus };
            let with_variables = (0..self.frames.len()).filter(|at| self.frames[*at].variables() > 0);
            match with_variables.max_by_key(distance) {
                Some(at) if at != focus || self.frames.len() <= focus + 1 + NEAREST_FRAMES => {
                    let frame = &mut self.frames[at];
                    frame.keep_variables(frame.variables() - 1);
                }
                _ if self.frames.len() > focus + 1 + NEAREST_FRAMES => self.keep_frames(self.frames.len() - 1),
                _ => break,
            }
        }
    }

    fn keep_frames(&mut self, count: usize) {
        let dropped = self.frames.split_off(count.min(self.frames.len()));
        self.next_frame = dropped.iter().find_map(|frame| frame.level).or(self.next_frame);
    }
}

impl Frame {
    /// Leaves out long lists of generic arguments, and the hash in the paths of Rust's own source.
    fn shorten_names(&mut self) {
        let place = &mut self.place;
        let (functions, files): (Vec<_>, Vec<_>) =
            place.inlined_at.iter_mut().map(|call| (&mut call.function, &mut call.file)).unzip();
        for name in functions.into_iter().chain([&mut place.function, &mut place.inlined]).flatten() {
            if let Some(start) =
                name.find('<').filter(|at| *at > 0 && name.ends_with('>') && name.len() - at > GENERIC_BYTES)
            {
                name.replace_range(start.., "<…>");
            }
        }
        for file in files.into_iter().chain([&mut place.file]).flatten() {
            if let Some((_, own)) = file.strip_prefix("/rustc/").and_then(|rest| rest.split_once('/')) {
                *file = own.into();
            }
        }
    }

    fn variables(&self) -> usize {
        self.arguments.len() + self.locals.len()
    }

    fn keep_variables(&mut self, count: usize) {
        let dropped = self.variables().saturating_sub(count);
        self.arguments.truncate(count);
        self.locals.truncate(count - self.arguments.len());
        self.more_variables = Some(self.more_variables.unwrap_or(0) + dropped).filter(|count| *count > 0);
    }
}

pub(super) fn shorten(text: &mut String, chars: usize) {
    if let Some((end, _)) = text.char_indices().nth(chars) {
        text.replace_range(end.., "…");
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::Variable;

    #[test]
    fn rusts_own_frames_are_brief() {
        let mut stop = Stop { frames: vec![Frame::default()], ..Stop::default() };
        let place = &mut stop.frames[0].place;
        place.function = Some("core::iter::Iterator::sum<core::ops::range::Range<usize>, u32>".into());
        (place.file, place.line) = (Some("/rustc/0123abcd/library/core/src/iter.rs".into()), Some(7));
        stop.fit(Detail::BRIEF);
        assert_eq!(stop.lines()[1], "#- core::iter::Iterator::sum<…> at library/core/src/iter.rs:7");
    }

    #[test]
    fn a_large_stop_keeps_the_faulting_frame_and_says_what_is_left_out() {
        let variables = Vec::from_iter((0..20).map(|n| Variable { name: format!("v{n}"), value: "7".repeat(500) }));
        let frame = |level| {
            let mut frame = Frame { level: Some(level), locals: variables.clone(), ..Frame::default() };
            (frame.place.function, frame.place.line) = (Some(format!("f{level}")), Some(1));
            frame
        };
        let mut stop = Stop { frames: (0..64).map(frame).collect(), faulting_frame: Some(3), ..Stop::default() };
        stop.fit(Detail::BRIEF);
        assert!(stop.lines().join("\n").chars().count() <= 1200);
        assert_eq!((stop.frames.len(), stop.next_frame), (14, Some(14)));
        assert_eq!((stop.frames[3].locals.len(), stop.frames[0].locals.len()), (8, 0));
        assert!(stop.frames.iter().all(|frame| frame.locals.len() + frame.more_variables.unwrap() == 20));
    }
}
