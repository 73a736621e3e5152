//! What a person asks a selftest for.

pub struct Options {
    pub target: String,
    /// For a port. Empty for the usual ones.
    pub rates: Vec<u32>,
    /// The user's word that a loop has taken the place of a configured board.
    pub is_board_unplugged: bool,
}
