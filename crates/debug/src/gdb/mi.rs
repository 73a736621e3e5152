//! GDB/MI's lines, as chapter 27 of gdb's manual defines them. No I/O.

/// gdb nests half a dozen levels. The limit keeps a damaged line from overflowing the stack.
const MAX_DEPTH: usize = 32;

#[derive(Debug, PartialEq)]
pub enum Record {
    /// `^done`, `^error` and the like, with the token of their command.
    Result {
        token: Option<u64>,
        class: String,
        fields: Value,
    },
    /// `*stopped`, `=thread-created` and the like.
    Async {
        class: String,
        fields: Value,
    },
    /// What gdb's own command line, its log or the target would show. A line that is no record is text too.
    Text(String),
    Prompt,
}

/// Tuples and lists are one kind, since gdb repeats names in the first and gives names in the second.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Text(String),
    Fields(Vec<(String, Value)>),
}

static NOTHING: Value = Value::Fields(Vec::new());

impl Value {
    /// A field that is missing is empty.
    pub fn get(&self, name: &str) -> &Self {
        self.fields().iter().find(|(own, _)| own == name).map_or(&NOTHING, |(_, value)| value)
    }

    pub fn items(&self) -> impl Iterator<Item = &Self> {
        self.fields().iter().map(|(_, value)| value)
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.get(name).as_str()
    }

    pub fn number(&self, name: &str) -> Option<u64> {
        number(self.text(name)?)
    }

    fn fields(&self) -> &[(String, Self)] {
        if let Self::Fields(fields) = self { fields } else { &[] }
    }
}

/// In decimal, or in hex after `0x`.
pub fn number(text: &str) -> Option<u64> {
    text.strip_prefix("0x").map_or_else(|| text.parse().ok(), |digits| u64::from_str_radix(digits, 16).ok())
}

/// `text` as one argument of a command. No character can end the argument or the line.
pub fn quote(text: &str) -> String {
    let escape = |char: char| match char {
        '"' | '\\' => format!("\\{char}"),
        _ if char.is_ascii_control() => format!("\\{:03o}", char as u32),
        _ => char.into(),
    };
    format!("\"{}\"", String::from_iter(text.chars().map(escape)))
}

pub fn parse(line: &[u8]) -> Record {
    let line = line.trim_ascii_end();
    Parser(line).record().unwrap_or_else(|| Record::Text(String::from_utf8_lossy(line).into_owned() + "\n"))
}

struct Parser<'a>(&'a [u8]);

impl<'a> Parser<'a> {
    fn record(mut self) -> Option<Record> {
        if self.0 == b"(gdb)" {
            return Some(Record::Prompt);
        }
        let token = self.word(|byte| byte.is_ascii_digit()).parse().ok();
        let record = match self.next()? {
            b'~' | b'@' | b'&' => Record::Text(self.string()?),
            kind @ (b'^' | b'*' | b'+' | b'=') => {
                let class = Some(self.name()).filter(|class| !class.is_empty())?;
                let fields = if self.takes(b',') { self.fields(0)? } else { NOTHING.clone() };
                if kind == b'^' { Record::Result { token, class, fields } } else { Record::Async { class, fields } }
            }
            _ => return None,
        };
        self.0.is_empty().then_some(record)
    }

    fn fields(&mut self, depth: usize) -> Option<Value> {
        let mut fields = Vec::new();
        while fields.is_empty() || self.takes(b',') {
            let name = self.name();
            (name.is_empty() || self.takes(b'=')).then_some(())?;
            fields.push((name, self.value(depth)?));
        }
        Some(Value::Fields(fields))
    }

    fn value(&mut self, depth: usize) -> Option<Value> {
        let end = match self.0.first()? {
            b'"' => return self.string().map(Value::Text),
            b'{' if depth < MAX_DEPTH => b'}',
            b'[' if depth < MAX_DEPTH => b']',
            _ => return None,
        };
        self.next();
        if self.takes(end) {
            return Some(NOTHING.clone());
        }
        self.fields(depth + 1).filter(|_| self.takes(end))
    }

    /// Each byte of a character outside ASCII may come in octal.
    fn string(&mut self) -> Option<String> {
        self.takes(b'"').then_some(())?;
        let mut bytes = Vec::new();
        loop {
            bytes.push(match self.next()? {
                b'"' => return Some(String::from_utf8_lossy(&bytes).into_owned()),
                b'\\' => self.escaped()?,
                byte => byte,
            });
        }
    }

    fn escaped(&mut self) -> Option<u8> {
        Some(match self.next()? {
            b'a' => 0x07,
            b'b' => 0x08,
            b'e' => 0x1b,
            b'f' => 0x0c,
            b'n' => b'\n',
            b'r' => b'\r',
            b't' => b'\t',
            first @ b'0'..=b'7' => {
                let count = self.0.iter().take(2).take_while(|byte| matches!(byte, b'0'..=b'7')).count();
                let rest = self.0.split_off(..count)?;
                rest.iter().fold(first - b'0', |value, digit| (value << 3) | (digit - b'0'))
            }
            byte => byte,
        })
    }

    fn name(&mut self) -> String {
        self.word(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(byte))
    }

    fn word(&mut self, is_part: fn(&u8) -> bool) -> String {
        let length = self.0.iter().take_while(|byte| is_part(byte)).count();
        String::from_utf8_lossy(self.0.split_off(..length).unwrap_or_default()).into_owned()
    }

    fn next(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    fn takes(&mut self, byte: u8) -> bool {
        self.0.strip_prefix(&[byte]).inspect(|rest| self.0 = rest).is_some()
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    /// As gdb 13 has printed them, but for the paths.
    pub(crate) const LINES: [&str; 7] = [
        r#"12^done,stack=[frame={level="0",addr="0x0000009a",func="halt",args=[]},frame={level="1",addr="0xfffffff9"}]"#,
        r#"*stopped,reason="watchpoint-trigger",wpt={number="1",exp="-location ticks"},value={old="268",new="0"}"#,
        r#"3^error,msg="No symbol \"zz\" in current context.""#,
        r#"^done,register-names=["r0","","xpsr"]"#,
        r#"^done,bkpt={number="2",addr="<MULTIPLE>",script={"bt","c"}},{number="2.1",addr="0x00000124"}"#,
        r#"~"31\tstatic \346\270\251 \\ \e\n""#,
        "(gdb) \r\n",
    ];

    fn fields(line: &str) -> Value {
        match parse(line.as_bytes()) {
            Record::Result { fields, .. } | Record::Async { fields, .. } => fields,
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn records_give_their_fields() {
        assert!(matches!(parse(LINES[0].as_bytes()), Record::Result { token: Some(12), class, .. } if class == "done"));
        let addresses = Vec::from_iter(fields(LINES[0]).get("stack").items().map(|frame| frame.number("addr")));
        assert_eq!(addresses, [Some(0x9a), Some(0xffff_fff9)]);
        assert_eq!(fields(LINES[1]).get("value").number("old"), Some(268));
        assert_eq!(fields(LINES[2]).text("msg"), Some(r#"No symbol "zz" in current context."#));
        assert_eq!(fields(LINES[3]).get("register-names").items().position(|it| it.as_str() == Some("xpsr")), Some(2));
        assert_eq!(fields(LINES[4]).get("bkpt").text("number"), Some("2"));
        assert_eq!(parse(LINES[5].as_bytes()), Record::Text("31\tstatic 温 \\ \x1b\n".into()));
        assert_eq!(parse(LINES[6].as_bytes()), Record::Prompt);
    }

    #[test]
    fn what_is_no_whole_record_is_text() {
        let deep = format!("^done,a={}", "[".repeat(100_000));
        for line in ["total 12", "^done,a=", "^done,a=\"b", "*", "=1 2", "~\"a\" b", "^done,a={b=\"c\"]", &deep] {
            assert_eq!(parse(line.as_bytes()), Record::Text(format!("{line}\n")));
        }
    }
}
