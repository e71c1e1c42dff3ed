//! What the last lines of a failed command say that it ended on.

use std::sync::LazyLock;

use regex::Regex;

macro_rules! pattern {
    ($name:ident = $($part:literal)*) => {
        static $name: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(concat!("(?i)", $($part),*)).expect("a valid pattern"));
    };
}

pattern!(OUTAGE =
    r"(could not|couldn't|unable to|failed to) resolve (host|proxy|')|in name resolution"
    r"|name or service not known|UnknownHostException|no such host|EAI_AGAIN|dns error"
    r"|(failed|couldn't|could not|unable) to connect to|couldn't connect to|network is unreachable"
    r"|failed to establish a new connection|no route to host|spurious network error"
    r"|connection (refused|reset|timed out|aborted|broken)|ECONN(RESET|REFUSED)|ETIMEDOUT"
    r"|(operation|read|connect|handshake) timed out|timeout was reached|(read|connect)timeout"
    r"|i/o timeout|(timeouterror:|urlopen error) timed out"
    r"|operation too slow|empty reply from server"
    r"|transfer closed with|transferred a partial file|failure when receiving data"
    r"|remote end (hung up|closed)|IncompleteRead|early EOF|curl: \((5|6|7|18|28|35|52|55|56|92)\)"
    r"|(http|error|status|returned|response|got)\W[^\d\n]{0,24}\b(408|429|50[0234]|52\d)\b"
    r"|too many (requests|50\d error)|service (temporarily )?unavailable|bad gateway"
    r"|gateway time-?out|internal server error|no data received|read error .* in headers"
);
// A compiler's error, or a wrong answer.
pattern!(OWN_FAULT =
    r"\w\.\w+(:\d+(:\d+)?|\(\d+\)): (fatal |catastrophic )?error|^error\[E\d+\]|could not compile"
    r"|undefined reference|\bassert(ion\w*)?\b|\bexpected\b.*\b(got|actual|but|found)\b"
);
// After a line, these show that the command carried on and ended on something else.
pattern!(ANOTHER_END =
    r"(nvcc|ptxas|nvlink) +fatal|no rule to make target|command not found"
    r"|(?-i:\w:? FAILED$|^FAIL\b)"
);
pattern!(HOST =
    r#"://(?:[^/\s@]+@)?(\[[0-9a-f:]+\]|[\w.-]+)|host(?:: |='| address ['‘"])([\w.-]+)"#
    r"|connect(?:ing)? to (\S*[\w\]]\.[\w.-]+|localhost)"
);
pattern!(NOT_THERE =
    r"no such (\w+ )*file|not found|(cannot|can't|could not|couldn't|unable to|failed to) "
    r"(open|find|read|load|stat|access|execute)|does not exist|no rule to make target"
);

/// The line by which a server was down, busy or slow, if nothing shows a fault of the project's.
pub(crate) fn outage(lines: &[String]) -> Option<&String> {
    let place = lines.iter().rposition(|line| OUTAGE.is_match(line))?;
    ended_on(lines, place).then(|| &lines[place])
}

/// The same, where the server is on another machine.
pub(crate) fn remote_outage(lines: &[String]) -> Option<&String> {
    let line = outage(lines)?;
    let host_in = |line: &String| {
        let found = HOST.captures_iter(line).last()?;
        Some(found.iter().skip(1).flatten().next()?.as_str().to_lowercase())
    };
    let before = lines.iter().rev().skip_while(|other| !std::ptr::eq(*other, line));
    let host = before.take(8).find_map(host_in)?;
    let address = host.trim_matches(['[', ']']).parse::<std::net::IpAddr>();
    let is_local = host.ends_with("localhost")
        || rustix::system::uname().nodename().to_bytes().eq_ignore_ascii_case(host.as_bytes())
        || address.is_ok_and(|address| address.is_loopback() || address.is_unspecified());
    (!is_local).then_some(line)
}

/// Whether the line at `place` can be why the command failed.
pub(crate) fn ended_on(lines: &[String], place: usize) -> bool {
    !lines.iter().any(|line| OWN_FAULT.is_match(line) && !OUTAGE.is_match(line))
        && !lines[place + 1..].iter().any(|line| ANOTHER_END.is_match(line))
}

/// Whether an assertion or a wrong answer comes after the line at `place`.
pub(crate) fn has_own_fault_after(lines: &[String], place: usize) -> bool {
    lines[place + 1..].iter().any(|line| OWN_FAULT.is_match(line))
}

/// The words that may name a file which was not there, the last line's first.
pub(crate) fn missing_files(lines: &[String]) -> impl Iterator<Item = &str> {
    let is_border = |letter: char| letter.is_whitespace() || ":,;'\"`‘’<>()[]".contains(letter);
    let said = lines.iter().rev().filter(|line| NOT_THERE.is_match(line));
    // The words of the message itself, such as `file`, could be the names of programs.
    let words = said.flat_map(move |line| {
        let is_named = |word: &&str| {
            let follows = |marks: [&str; 2]| line.contains(&marks.join(word));
            word.contains(['/', '.'])
                || [[": ", ": "], ["'", "'"], ["‘", "’"]].into_iter().any(follows)
        };
        line.split(is_border).filter(is_named)
    });
    words
        .map(|word| word.trim_start_matches("./").trim_end_matches('.'))
        .filter(|it| !it.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(text: &str) -> Vec<String> {
        text.lines().map(str::to_owned).collect()
    }

    #[test]
    fn an_outage_is_told_from_a_wrong_address_and_from_the_projects_own_fault() {
        for (said, is_outage, is_remote) in [
            ("curl: (22) The requested URL returned error: 503", true, false),
            ("curl: (28) Operation timed out after 2001 milliseconds", true, false),
            ("curl: (6) Could not resolve host: data.example", true, true),
            ("curl: (7) Failed to connect to 127.0.0.1 port 80", true, false),
            ("--12:00--  https://a.example/x\n12:00 ERROR 429: Too Many Requests.", true, true),
            ("fatal: unable to access 'https://a.example/': Empty reply from server", true, true),
            ("ReadTimeoutError: HTTPSConnectionPool(host='a.example', port=443)", true, true),
            ("ReadTimeoutError: HTTPConnectionPool(host='localhost', port=80)", true, false),
            (
                "GET http://[::1]:80/\nurllib.error.HTTPError: HTTP Error 502: Bad Gateway",
                true,
                false,
            ),
            ("status_code: 28\nstatus_string: \"Timeout was reached\"", true, false),
            ("curl: (22) The requested URL returned error: 404", false, false),
            ("main.cu(503): error: expected a \";\"", false, false),
            ("warning: spurious network error\nerror[E0425]: cannot find value", false, false),
            ("http://a.example: Connection refused, as meant\nexpected 42, got 41", false, false),
            ("curl: (6) Could not resolve host: a\nnvcc fatal   : No such arch", false, false),
            ("http://a.example: Connection refused\nsaxpy: max error 3.0 FAILED", false, false),
            ("make: *** [Makefile:500: all] Error 2", false, false),
        ] {
            let said = lines(said);
            let found = (outage(&said).is_some(), remote_outage(&said).is_some());
            assert_eq!(found, (is_outage, is_remote), "{said:?}");
        }
    }

    #[test]
    fn a_missing_file_is_named_and_the_words_around_it_are_not() {
        let said = lines("sh: 1: nm: not found\nok a.txt\ncat: ./b/c: No such file or directory.");
        assert_eq!(missing_files(&said).collect::<Vec<_>>(), ["b/c", "directory", "1", "nm"]);
    }
}
