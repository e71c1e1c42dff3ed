//! Undoes CMake's word wrapping, which can break a message anywhere.

use std::ops::Range;

use super::window::Stretch;

/// CMake starts a new line when the next word would pass about this column.
const WRAP_COLUMN: usize = 76;

pub(crate) struct Message {
    /// Where each paragraph starts, and its text on one line.
    pub paragraphs: Vec<(usize, Vec<u8>)>,
    pub end: usize,
}

/// Reads the message under `header`, a line whose first `stamp` bytes the log's writer added.
pub(crate) fn message(view: &Stretch, header: &Range<usize>, stamp: usize) -> Message {
    let mut paragraphs: Vec<(usize, Vec<u8>)> = Vec::new();
    let mut end = header.end;
    let mut last_width = 0;
    let mut indented = None;
    for line in view.lines_after(header) {
        let text = view.text[line.clone()].get(stamp..).unwrap_or_default();
        let words = text.trim_ascii();
        // A paste may have lost the indent that marks the message's extent.
        let over = if *indented.get_or_insert(text.starts_with(b" ")) {
            !words.is_empty() && !text.starts_with(b" ")
        } else {
            words.is_empty() || words.starts_with(b"-- ") || words.starts_with(b"CMake ")
        };
        if over {
            break;
        }
        let first_word = words.iter().take_while(|&&byte| byte != b' ').count();
        let wrapped = last_width + 2 + first_word >= WRAP_COLUMN && !text.starts_with(b"   ");
        match paragraphs.last_mut() {
            _ if words.is_empty() => {}
            Some((_, paragraph)) if wrapped && last_width > 0 => {
                paragraph.push(b' ');
                paragraph.extend_from_slice(words);
            }
            _ => paragraphs.push((line.start, words.to_vec())),
        }
        last_width = if words.is_empty() { 0 } else { words.len() + 2 };
        end = line.end;
    }
    Message { paragraphs, end }
}
