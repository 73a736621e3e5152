//! The keys under `profiles`.

use boardhand_console::spelt_keys;
use boardhand_profile::{CommandSet, Language, Patterns, Profile, ProfileDialect, Profiles, Stage};

use super::field::{Field, Result, pattern};
use super::section::Section;
use crate::profile_named;
use crate::values::{choose, flag, number};

/// The user's profiles, and the built-in ones that those leave.
pub fn profiles(field: &Field) -> Result<Profiles> {
    let mut own = Vec::new();
    for (name, field) in field.entries()? {
        if name.is_empty() || name.len() > 64 || !name.chars().all(|char| char.is_alphanumeric() || "_-".contains(char))
        {
            return Err(field.error("needs a name of up to 64 letters, digits, _ and -"));
        }
        let profile = field.section(|section| profile(name, section))?;
        if profile.prompt.is_empty()
            && profile.shared_prompt.is_empty()
            && !profile.is_promptless()
            && profile.banner.is_empty()
        {
            return Err(field.error("needs a `prompt`, a `banner`, `results` or a `base`"));
        }
        own.push(profile);
    }
    Ok(if own.is_empty() { Profiles::default() } else { Profiles::default().with(own) })
}

/// A profile with a built-in one's name changes that one, so that `zephyr: {lineLimit: 127}` is enough.
fn profile(name: &str, section: &Section) -> Result<Profile> {
    let built_in = Profiles::default();
    let base = section.get("base").parse(|base| profile_named(&built_in, base))?;
    let base = Profile::clone(&base.or(built_in.named(name).cloned()).unwrap_or_default());
    let patterns = |key, base: Patterns| {
        let field = section.get(key);
        Ok(if field.is_null() { base } else { Patterns::new(field.each(|item| item.parse(line_pattern))?) })
    };
    let text = |key, base: Option<String>| {
        let field = section.get(key);
        if field.is_null() { Ok(base) } else { field.string() }
    };
    let key = |key, base: Option<String>| Ok(section.get(key).text()?.map(spelt_keys).or(base));
    let count = |key, base: Option<usize>| Ok(section.get(key).parse(|text| number(text, 1..=4000))?.or(base));
    let switch = |key, base: bool| Ok(section.get(key).parse(flag)?.unwrap_or(base));
    let dialects = [("prompt", ProfileDialect::Prompt), ("uboot", ProfileDialect::Uboot)];
    let stages = [
        ("firmware", Stage::Firmware),
        ("cli", Stage::Cli),
        ("bootloader", Stage::Bootloader),
        ("preboot", Stage::Preboot),
        ("program", Stage::Program),
    ];
    let command_sets =
        [("uboot", CommandSet::Uboot), ("barebox", CommandSet::Barebox), ("micropython", CommandSet::MicroPython)];
    Ok(Profile {
        name: name.into(),
        dialect: section.get("dialect").parse(|text| choose(text, &dialects))?.unwrap_or(base.dialect),
        stage: section.get("stage").parse(|text| choose(text, &stages))?.unwrap_or(base.stage),
        language: section
            .get("language")
            .parse(|text| choose(text, &[("python", Language::Python)]))?
            .or(base.language),
        commands: section.get("commands").parse(|text| choose(text, &command_sets))?.or(base.commands),
        prompt: patterns("prompt", base.prompt)?,
        shared_prompt: patterns("sharedPrompt", base.shared_prompt)?,
        signs: patterns("signs", base.signs)?,
        question: text("question", base.question)?,
        editor_echo: patterns("editorEcho", base.editor_echo)?,
        probe: key("probe", base.probe)?,
        activate: patterns("activate", base.activate)?,
        line_limit: count("lineLimit", base.line_limit)?,
        line_limit_without_echo: count("lineLimitWithoutEcho", base.line_limit_without_echo)?,
        overflows: section.get("overflows").parse(flag)?.or(base.overflows),
        word_limit: count("wordLimit", base.word_limit)?,
        ascii_only: switch("asciiOnly", base.ascii_only)?,
        hot_keys: text("hotKeys", base.hot_keys)?,
        basic_editor: switch("basicEditor", base.basic_editor)?,
        erase_key: key("eraseKey", base.erase_key)?,
        redraw_key: key("redrawKey", base.redraw_key)?,
        key_pause_ms: count("keyPauseMs", base.key_pause_ms)?,
        asks_cursor: switch("asksCursor", base.asks_cursor)?,
        continuation_prompt: patterns("continuationPrompt", base.continuation_prompt)?,
        cancel_key: key("cancelKey", base.cancel_key)?,
        cancel_answer: patterns("cancelAnswer", base.cancel_answer)?,
        log_line: patterns("logLine", base.log_line)?,
        log_commands: patterns("logCommands", base.log_commands)?,
        redraws_prompt: switch("redrawsPrompt", base.redraws_prompt)?,
        errors: patterns("errors", base.errors)?,
        exit_code_command: text("exitCodeCommand", base.exit_code_command)?,
        exit_code_reset: text("exitCodeReset", base.exit_code_reset)?,
        open_commands: patterns("openCommands", base.open_commands)?,
        results: patterns("results", base.results)?,
        command_form: patterns("commandForm", base.command_form)?,
        banner: patterns("banner", base.banner)?,
        before_first_prompt: patterns("beforeFirstPrompt", base.before_first_prompt)?,
        banner_commands: patterns("bannerCommands", base.banner_commands)?,
        reboot_command: text("rebootCommand", base.reboot_command)?,
        reboot_question: patterns("rebootQuestion", base.reboot_question)?,
        reset_commands: patterns("resetCommands", base.reset_commands)?,
    })
}

fn line_pattern(text: &str) -> Result<String, String> {
    if text.contains('\x08') {
        Err(r"has a backspace, which double quotes make of `\b`; put the pattern in single quotes".into())
    } else if text.contains('\u{a0}') {
        Err(r"has a no-break space; write a blank, or `\u{a0}` if that is meant".into())
    } else if pattern(text)?.is_match("") {
        Err("matches an empty line, so it says nothing about any other".into())
    } else {
        Ok(text.into())
    }
}
