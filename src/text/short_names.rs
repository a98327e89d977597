//! Shortens demangled C++ names to what their author wrote.
//!
//! A SYCL kernel's name spells out every type that went into it, and can have thousands of characters. The short form
//! has no return type and no parameters, and only brief template arguments. A short name stays as it is.

/// Longer template arguments are shown as `<...>`.
const LONGEST_ARGUMENTS: usize = 48;
const LONGEST_NAME: usize = 240;
/// A module may nest its names without end.
const DEEPEST_ARGUMENTS: usize = 4;

const INLINE_NAMESPACES: [&str; 3] = ["_V1", "__1", "__cxx11"];
const LIBRARY_NAMESPACES: [&str; 4] = ["sycl", "cl", "oneapi", "std"];
/// SYCL's templates that make a kernel's name of the user's, which is their first or their last argument.
const WRAPS_FIRST: [&str; 3] = ["__pf_kernel_wrapper", "MainKrn", "AuxKrn"];
const WRAPS_LAST: [&str; 2] = ["RoundedRangeKernel", "RoundedRangeKernelWithKH"];

/// What stands between two `::`.
#[derive(Default)]
struct Part<'a> {
    name: &'a str,
    arguments: Option<&'a str>,
}

/// `void app::fill<int>(sycl::_V1::queue&)::{lambda(sycl::_V1::id<1>)#1}` becomes `app::fill<int>::{lambda#1}`.
pub(crate) fn short_name(name: &str) -> String {
    let short = if name.contains([':', '<', '(']) { shorten(name, 0) } else { String::new() };
    if short.is_empty() {
        return name.to_owned();
    }
    match short.char_indices().nth(LONGEST_NAME) {
        Some((end, _)) => format!("{}...", &short[..end]),
        None => short,
    }
}

/// As `short_name`, but a library's kernel that only wraps the user's code is called after that code.
pub(crate) fn short_kernel_name(name: &str) -> String {
    short_name(wrapped_code(name, 0).unwrap_or(name))
}

/// What all instances of a template have in common: a name without its template arguments.
pub(crate) fn template_name(name: &str) -> String {
    parts(name).iter().map(Part::label).collect::<Vec<_>>().join("::")
}

/// Shortens the C++ names that a message has between backticks.
pub(crate) fn with_short_names(message: &str) -> String {
    let shorten = |(index, piece): (usize, &str)| match index % 2 {
        1 if piece.contains("::") => short_kernel_name(piece),
        _ => piece.to_owned(),
    };
    message.split('`').enumerate().map(shorten).collect::<Vec<_>>().join("`")
}

fn shorten(name: &str, depth: usize) -> String {
    let spell = |part: &Part| match part.arguments {
        Some(arguments) => format!("{}<{}>", part.label(), short_arguments(arguments, depth + 1)),
        None => part.label(),
    };
    parts(name).iter().map(spell).collect::<Vec<_>>().join("::")
}

fn short_arguments(arguments: &str, depth: usize) -> String {
    if depth > DEEPEST_ARGUMENTS {
        return "...".to_owned();
    }
    let short = |argument: &str| match argument {
        // A number comes with a cast to its type.
        _ if argument.starts_with('(') && !argument.starts_with("(anon") => group(argument).1.to_owned(),
        _ if argument.contains("::") => shorten(argument, depth),
        _ => argument.to_owned(),
    };
    let list = split_arguments(arguments).into_iter().map(short).collect::<Vec<_>>().join(", ");
    if list.len() <= LONGEST_ARGUMENTS { list } else { "...".to_owned() }
}

/// The user's lambda or kernel name among the template arguments of a library's name.
fn wrapped_code(name: &str, depth: usize) -> Option<&str> {
    if !is_of_library(name) || depth > DEEPEST_ARGUMENTS {
        return None;
    }
    let mut all_arguments = Vec::new();
    for part in parts(name) {
        let arguments = split_arguments(part.arguments.unwrap_or_default());
        let wrapped = match part.name {
            wrapper if WRAPS_FIRST.contains(&wrapper) => arguments.first(),
            wrapper if WRAPS_LAST.contains(&wrapper) => arguments.last(),
            _ => None,
        };
        if let Some(wrapped) = wrapped.filter(|wrapped| !is_of_library(wrapped)) {
            return Some(wrapped);
        }
        all_arguments.extend(arguments);
    }
    let is_users_lambda = |argument: &&str| !is_of_library(argument) && parts(argument).iter().any(Part::is_lambda);
    let lambda = all_arguments.iter().copied().find(is_users_lambda);
    lambda.or_else(|| all_arguments.iter().find_map(|argument| wrapped_code(argument, depth + 1)))
}

fn is_of_library(name: &str) -> bool {
    matches!(&parts(name)[..], [first, _, ..] if LIBRARY_NAMESPACES.contains(&first.name))
}

impl Part<'_> {
    fn is_lambda(&self) -> bool {
        self.name.starts_with("{lambda")
    }

    fn label(&self) -> String {
        match self.name.rsplit_once('#') {
            Some((_, number)) if self.is_lambda() => format!("{{lambda#{number}"),
            _ => self.name.to_owned(),
        }
    }
}

/// Leaves out the return type, parameters, qualifiers, and the parts that nobody writes.
fn parts(name: &str) -> Vec<Part<'_>> {
    let mut parts = Vec::new();
    let mut part = Part::default();
    let mut rest = name;
    while let Some(first) = rest.chars().next() {
        rest = match first {
            ':' => {
                parts.push(std::mem::take(&mut part));
                rest.trim_start_matches(':')
            }
            '(' | '[' => group(rest).1,
            '<' => {
                let (inside, after) = group(rest);
                part.arguments = Some(inside.trim());
                after
            }
            ' ' => after_qualifier(&rest[1..]).unwrap_or_else(|| {
                // All so far was the return type.
                parts.clear();
                part = Part::default();
                &rest[1..]
            }),
            _ => {
                let after = if first == '{' { group(rest).1 } else { after_word(rest) };
                if part.name.is_empty() {
                    part.name = &rest[..rest.len() - after.len()];
                }
                after
            }
        };
    }
    parts.push(part);
    parts.retain(|part| !part.name.is_empty() && !INLINE_NAMESPACES.contains(&part.name));
    parts.dedup_by(|part, before| before.is_lambda() && part.name == "operator()");
    parts
}

fn after_qualifier(text: &str) -> Option<&str> {
    let after = ["const", "volatile", "&", "<"].iter().find_map(|word| text.strip_prefix(word))?;
    if text.starts_with('<') {
        // A space keeps the arguments of `operator<` apart from its name.
        return Some(text);
    }
    (!after.starts_with(is_in_identifier)).then_some(after)
}

fn after_word(text: &str) -> &str {
    after_operator(text).unwrap_or_else(|| text.trim_start_matches(|c| !":([<{ ".contains(c)))
}

/// The brackets in an operator's name open and close nothing.
fn after_operator(text: &str) -> Option<&str> {
    const WITH_BRACKETS: [&str; 11] = ["()", "[]", "<<=", ">>=", "<=>", "<<", ">>", "<=", ">=", "->", "<"];
    let symbol = text.strip_prefix("operator").filter(|symbol| !symbol.starts_with(is_in_identifier))?;
    if symbol.starts_with(' ') {
        return Some(symbol.trim_start_matches(|c| c != '('));
    }
    let after = WITH_BRACKETS.iter().find_map(|known| symbol.strip_prefix(known));
    Some(after.unwrap_or_else(|| symbol.trim_start_matches(|c| "+-*/%^&|~!=>,".contains(c))))
}

fn is_in_identifier(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// What is inside the bracket that `text` starts with, and what follows its partner.
fn group(text: &str) -> (&str, &str) {
    let mut open = Vec::new();
    let mut rest = text;
    // In an expression, each operand of `<` and `>` stands in parentheses.
    let mut follows_operand = false;
    while let Some(c) = rest.chars().next() {
        if let Some(after) = after_operator(rest) {
            rest = after;
            follows_operand = false;
            continue;
        }
        let inside_end = text.len() - rest.len();
        rest = &rest[c.len_utf8()..];
        match c {
            '<' | '>' if follows_operand && rest.starts_with(['(', '=']) => {}
            '(' | '[' | '{' | '<' => open.push(c),
            '>' if open.last() == Some(&'<') => drop(open.pop()),
            ')' | ']' | '}' => while open.pop() == Some('<') {},
            _ => {}
        }
        if open.is_empty() {
            return (&text[1..inside_end], rest);
        }
        follows_operand = c == ')';
    }
    (&text[1..], "")
}

fn split_arguments(list: &str) -> Vec<&str> {
    let mut arguments = Vec::new();
    let mut start = 0;
    let mut rest = list;
    while let Some(c) = rest.chars().next() {
        let at = list.len() - rest.len();
        if c == ',' {
            arguments.push(list[start..at].trim());
            start = at + 1;
        }
        rest = match after_operator(rest) {
            Some(after) => after,
            None if "([{<".contains(c) => group(rest).1,
            None => &rest[c.len_utf8()..],
        };
    }
    arguments.push(list[start..].trim());
    arguments
}

#[cfg(test)]
mod tests {
    use super::*;
    use pretty_assertions::assert_eq;
    use proptest::prelude::*;

    #[test]
    fn only_what_the_user_wrote_is_left() {
        for (name, short) in [
            ("fill", "fill"),
            ("unsigned int app::twice<unsigned int>(unsigned int)", "app::twice<unsigned int>"),
            ("(anonymous namespace)::Grid<(unsigned long)4>::at(int) const", "Grid<4>::at"),
            (
                "app::Scale<sycl::_V1::vec<int, 4> >::operator()(sycl::_V1::id<1>) const",
                "app::Scale<sycl::vec<int, 4>>::operator()",
            ),
            ("bool app::operator< <int>(int, int)", "app::operator<<int>"),
            ("app::Fixed::operator unsigned int() const", "app::Fixed::operator unsigned int"),
            (
                "main::{lambda(sycl::_V1::handler&)#1}::operator()(sycl::_V1::handler&) const::{lambda(sycl::_V1::id<1>)#2}",
                "main::{lambda#1}::{lambda#2}",
            ),
            (
                "std::enable_if<((0)<(1))&&(IsPlus<int>::value), sycl::_V1::reducer<int>&>::type \
                 sycl::_V1::detail::combiner<sycl::_V1::reducer<int, std::plus<int>, 0, (unsigned long)1, false, void, \
                 void> >::operator+=<int, 0>(int const&)",
                "sycl::detail::combiner<...>::operator+=<int, 0>",
            ),
        ] {
            assert_eq!(short_name(name), short);
            assert_eq!(template_name(&short_name(short)), template_name(short));
        }
    }

    #[test]
    fn a_librarys_kernel_is_called_after_the_code_that_it_wraps() {
        for (name, short) in [
            ("sycl::_V1::detail::__pf_kernel_wrapper<main::Named>", "main::Named"),
            ("sycl::_V1::detail::RoundedRangeKernel<sycl::_V1::item<1, true>, 1, app::Scale<int> >", "app::Scale<int>"),
            (
                "auto void sycl::_V1::detail::Reduction::run<1, void sycl::_V1::detail::reduce<Sum, main::{lambda(\
                 sycl::_V1::id<1>, auto:1&)#1}>(int)::{lambda(auto:1)#1}>(int)::{lambda(sycl::_V1::nd_item<1>)#1}",
                "main::{lambda#1}",
            ),
            ("oneapi::dpl::__sort_kernel<app::Particle>", "oneapi::dpl::__sort_kernel<app::Particle>"),
        ] {
            assert_eq!(short_kernel_name(name), short);
        }
        assert_eq!(with_short_names("kernel `void a::b(int)` has `x(1)`"), "kernel `a::b` has `x(1)`");
    }

    proptest! {
        #[test]
        fn any_name_has_a_short_form(name in "(operator|sycl::|\\{lambda| const|[<>(){}:,#é a\\[\\]]){1,40}") {
            prop_assert!(!short_kernel_name(&name).is_empty() || name.contains('<'));
        }
    }
}
