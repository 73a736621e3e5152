//! `become`: root from a user's login.
