//! Replies that hold what was asked for, and little else.
