/// Keeps to the characters that Kafka allows in every kind of name, which also never break a line of a report.
pub fn legal_name(name: &str) -> String {
    name.replace(|letter: char| !letter.is_ascii_alphanumeric() && !"._-".contains(letter), "_")
}
