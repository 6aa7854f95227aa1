//! Finding the name that the user meant.

/// The candidate nearest to `word`, with its distance in typing slips.
pub(crate) fn nearest<'a>(
    word: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<(&'a str, usize)> {
    let word = word.to_lowercase();
    let distances = candidates.into_iter().map(|name| (name, strsim::osa_distance(&word, name)));
    distances.min_by_key(|&(name, distance)| (distance, name.len().abs_diff(word.len())))
}

/// ". Did you mean X?", or nothing when no candidate is near.
pub fn hint<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    match nearest(word, candidates) {
        Some((name, distance)) if distance <= word.len().div_ceil(2).min(3) => {
            format!(". Did you mean {name}?")
        }
        _ => String::new(),
    }
}
