//! Spreading a long text over several messages without losing a character.

use std::collections::VecDeque;

use signoff_channels::{Line, Span, Text};

/// Starts the rest of a line that began in the previous message.
pub(super) const CONTINUED: &str = "  ↪ ";

/// Messages that each start with `heading`, or `None` if more than `most` would be needed.
pub(super) fn split(text: &Text, heading: &Line, most: usize, fits: &dyn Fn(&Text) -> bool) -> Option<Vec<Text>> {
    let mut rest: VecDeque<Line> = text.0.iter().cloned().collect();
    let mut parts = Vec::new();
    while !rest.is_empty() {
        if parts.len() == most {
            return None;
        }
        let headed = |lines: &[Line]| Text([std::slice::from_ref(heading), lines].concat());
        let lines = rest.make_contiguous();
        let whole_lines = largest(lines.len(), |count| fits(&headed(&lines[..count])));
        let mut taken: Vec<Line> = rest.drain(..whole_lines).collect();

        // Only a line too long for any message is cut.
        if let Some(long) = rest.front_mut().filter(|next| !fits(&headed(std::slice::from_ref(next)))) {
            let characters: Vec<char> = long.iter().flat_map(|span| span.as_str().chars()).collect();
            let fits_with = |count| fits(&headed(&[taken.as_slice(), &[cut(long, count).0]].concat()));
            let room = largest(characters.len(), fits_with);
            // A messenger trims the space that a message ends in, and in a command a space matters.
            if let Some(last) = characters[..room].iter().rposition(|character| !character.is_whitespace()) {
                let (head, tail) = cut(long, last + 1);
                taken.push(head);
                *long = [vec![Span::Plain(CONTINUED.into())], tail].concat();
            }
        }
        parts.push(headed(&taken));
    }
    parts.iter().all(fits).then_some(parts)
}

/// The largest count up to `limit` that passes, by bisection; 0 if none does.
fn largest(limit: usize, passes: impl Fn(usize) -> bool) -> usize {
    let (mut good, mut bad) = (0, limit + 1);
    while bad - good > 1 {
        let middle = good.midpoint(bad);
        if passes(middle) { good = middle } else { bad = middle }
    }
    good
}

/// A line's first `count` characters, and the rest.
fn cut(line: &Line, mut count: usize) -> (Line, Line) {
    let (mut head, mut tail) = (Line::new(), Line::new());
    for span in line {
        let words = span.as_str();
        let (before, after) = words.split_at(words.char_indices().nth(count).map_or(words.len(), |(at, _)| at));
        count -= before.chars().count();
        head.extend((!before.is_empty()).then(|| span.with_words(before.to_owned())));
        tail.extend((!after.is_empty()).then(|| span.with_words(after.to_owned())));
    }
    (head, tail)
}
