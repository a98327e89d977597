//! What each kind of fault means, in the words of the manual.

/// The manual's own page, in which each heading lists the kinds that its text is about.
const PAGE: &str = include_str!("../../docs/kinds.md");

/// One heading of the page, with the text below it.
pub struct Explanation {
    pub heading: &'static str,
    pub text: &'static str,
}

impl Explanation {
    pub fn all() -> impl Iterator<Item = Self> {
        let sections = PAGE.split("\n## ").skip(1);
        sections.filter_map(|section| section.split_once('\n')).map(|(heading, text)| Self { heading, text })
    }

    pub fn kinds(&self) -> impl Iterator<Item = &'static str> + use<> {
        in_backticks(self.heading)
    }

    /// The heading names the kinds, and the line "Found by" names the checks.
    pub fn is_about(&self, wanted: &str) -> bool {
        let checks = self.text.lines().find_map(|line| line.strip_prefix("Found by ")).unwrap_or_default();
        self.kinds().chain(in_backticks(checks)).any(|name| name == wanted)
    }

    /// The paragraph that defines the fault, on one line.
    pub(super) fn definition(&self) -> Option<String> {
        let mut paragraphs = self.text.split("\n\n").map(str::trim);
        paragraphs.find(|text| !text.is_empty() && !text.starts_with("Found by ")).map(|text| text.replace('\n', " "))
    }
}

fn in_backticks(text: &str) -> impl Iterator<Item = &str> {
    text.split('`').skip(1).step_by(2)
}
