//! The profiles that come with boardhand. Each file has the keys of a user's profile.

use crate::Profile;

macro_rules! files {
    ($($name:literal),+ $(,)?) => {
        &[$(($name, include_str!(concat!($name, ".yaml")))),+]
    };
}

/// Each one's name and YAML.
pub const BUILT_IN: &[(&str, &str)] = files![
    "zephyr",
    "nuttx",
    "rt-thread",
    "esp-idf",
    "micropython",
    "circuitpython",
    "python",
    "gdb",
    "sqlite",
    "uefi",
    "grub",
    "u-boot",
    "barebox",
    "at",
    "router",
];

pub(crate) fn read() -> impl Iterator<Item = Profile> {
    BUILT_IN.iter().map(|(name, yaml)| Profile {
        name: (*name).into(),
        ..serde_saphyr::from_str(yaml).expect("a built-in profile is valid")
    })
}
