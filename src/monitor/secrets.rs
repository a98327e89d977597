//! Takes passwords and tokens out of a command line, since reports get uploaded and shared.
//!
//! It goes by names and shapes, and would rather hide too much. It cannot know a secret that has neither.

use std::ffi::OsString;

const HIDDEN: &str = "***";

/// The endings of the names of options and variables that hold secrets, in lower case.
const SECRET_NAMES: [&str; 16] = [
    "password",
    "passwd",
    "passphrase",
    "pass",
    "secret",
    "token",
    "key",
    "auth",
    "authorization",
    "bearer",
    "credential",
    "credentials",
    "cookie",
    "signature",
    "sig",
    "pwd",
];
/// How the tokens of well-known services start.
const TOKEN_PREFIXES: [&str; 10] =
    ["ghp_", "gho_", "ghs_", "github_pat_", "glpat-", "hf_", "sk-", "xoxb-", "AKIA", "eyJ"];
const SHORTEST_TOKEN: usize = 20;
/// A shorter value of a variable is likely to turn up by chance.
const SHORTEST_VALUE: usize = 8;

#[derive(Default)]
pub struct Secrets {
    /// The values of the variables that have a secret's name.
    values: Vec<String>,
}

impl Secrets {
    pub fn among(variables: impl Iterator<Item = (OsString, OsString)>) -> Self {
        let mut values = Vec::new();
        for (name, value) in variables {
            let is_folder = name == "PWD" || name == "OLDPWD";
            if !is_folder && is_secret_name(&name.to_string_lossy()) && value.len() >= SHORTEST_VALUE {
                values.push(value.to_string_lossy().into_owned());
            }
        }
        Secrets { values }
    }

    pub fn hide_in_command(&self, arguments: impl Iterator<Item = String>) -> Vec<String> {
        let mut shown = Vec::new();
        let mut is_value = false;
        let mut is_user = false;
        for argument in arguments {
            let has_password = (is_user || argument.starts_with("--user=")) && argument.contains(':');
            shown.push(if is_value || has_password { HIDDEN.to_owned() } else { self.hide_in(&argument) });
            is_user = argument == "--user";
            is_value = argument.starts_with('-') && argument.chars().all(is_in_name) && is_secret_name(&argument);
        }
        shown
    }

    /// The text may be a whole script. Nothing tells where a value ends there, so all that follows a secret's name goes.
    pub fn hide_in(&self, text: &str) -> String {
        let mut text = without_users_in_urls(text);
        for value in &self.values {
            text = text.replace(value, HIDDEN);
        }
        let mut shown = String::new();
        let mut rest = text.as_str();
        while let Some(start) = rest.find(is_in_name) {
            shown += &rest[..start];
            let length = rest[start..].find(|letter| !is_in_name(letter)).unwrap_or(rest.len() - start);
            let (word, after) = rest[start..].split_at(length);
            shown += if is_token(word) { HIDDEN } else { word };
            if let Some(separator) = separator_of_value(word, after).filter(|_| is_secret_name(word)) {
                return shown + separator + HIDDEN;
            }
            rest = after;
        }
        shown + rest
    }
}

fn is_in_name(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '-' || letter == '_'
}

fn is_secret_name(name: &str) -> bool {
    let name = name.trim_end_matches(|letter: char| letter.is_ascii_digit()).to_ascii_lowercase();
    SECRET_NAMES.iter().any(|ending| name.ends_with(ending)) || name.trim_start_matches('-') == "pw"
}

fn is_token(word: &str) -> bool {
    word.len() >= SHORTEST_TOKEN && TOKEN_PREFIXES.iter().any(|prefix| word.starts_with(prefix))
}

/// What stands between a name and its value, if the text `after` the name gives it one.
fn separator_of_value<'a>(name: &str, after: &'a str) -> Option<&'a str> {
    let value = after.trim_start_matches([' ', '\t', '"', '\'']);
    let blanks = after.len() - value.len();
    if value.starts_with(['=', ':']) && !value.starts_with("::") {
        return Some(&after[..=blanks]);
    }
    let is_option = name.starts_with('-') || name.eq_ignore_ascii_case("bearer");
    (is_option && blanks > 0).then(|| &after[..blanks])
}

/// The user in `https://user:password@host` goes too, since it may be a token.
fn without_users_in_urls(text: &str) -> String {
    let mut parts = text.split("://");
    let mut shown = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        // People leave `/` and `@` unescaped in passwords, so the last `@` counts.
        let url = part.split(char::is_whitespace).next().unwrap_or_default();
        shown += "://";
        match url.rfind('@') {
            Some(end) => shown.extend([HIDDEN, &part[end..]]),
            None => shown += part,
        }
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::*;
    use pretty_assertions::assert_eq;

    /// `|` parts the arguments.
    fn shown(command: &str) -> String {
        let variables = [("CI_JOB_TOKEN", "from-the-environment"), ("PWD", "/home/somebody")];
        let secrets = Secrets::among(variables.into_iter().map(|(name, value)| (name.into(), value.into())));
        secrets.hide_in_command(command.split('|').map(String::from)).join("|")
    }

    #[test]
    fn secrets_are_hidden() {
        for (command, expected) in [
            ("app|--password|a b|--size|3", "app|--password|***|--size|3"),
            ("app|--api-key=a b|PGPASSWORD=x|-Ddb.secret=y", "app|--api-key=***|PGPASSWORD=***|-Ddb.secret=***"),
            (
                "app|https://me:p/a@ss@host/x|s3://host/x?a=1&token=2",
                "app|https://***@host/x|s3://host/x?a=1&token=***",
            ),
            (
                "app|--db-pwd|x|UID=me;PWD=x|--user|me:x|--user|me",
                "app|--db-pwd|***|UID=me;PWD=***|--user|***|--user|me",
            ),
            ("sh|-c|app --token x; ls", "sh|-c|app --token ***"),
            ("app|-H|Authorization: Basic x|{\"apiKey\": \"x\"}", "app|-H|Authorization:***|{\"apiKey\":***"),
            ("app|-p|from-the-environment|ghp_0123456789abcdefghij", "app|-p|***|***"),
        ] {
            assert_eq!(shown(command), expected);
        }
    }

    #[test]
    fn other_arguments_stay() {
        let command = "/home/somebody/app|--max-tokens|9|--key-file|é.pem|test_key.py::test_pass::a|http://host/a||key";
        assert_eq!(shown(command), command);
    }
}
