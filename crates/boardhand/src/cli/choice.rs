//! An argument that is one of the words that a tool takes for it.

use boardhand_toolset::schema;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

pub fn one_of<T: JsonSchema + DeserializeOwned + Clone + Send + Sync + 'static>() -> impl TypedValueParser<Value = T> {
    let words: Vec<String> = serde_json::from_value(schema::portable::<T>()["enum"].take()).expect("an enum of words");
    // Clap keeps the words for as long as the process runs.
    PossibleValuesParser::new(words.into_iter().map(|word| &*word.leak()))
        .try_map(|word| serde_json::from_value(word.to_lowercase().into()))
}
