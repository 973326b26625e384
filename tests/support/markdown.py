"""What rule files are made of, for the property test and the fuzzer."""

PIECES = [
    *("\n", "\n\n", "# ", "## ", "### ", "- ", "* ", "1. ", "  ", "    ", "\t", "> ", "```\n", "~~~\n"),
    *("---\n", "===\n", "| a | b |\n|---|---|\n", "<!--", "-->", "<div>", "[a]: b\n", "key: value\n"),
    *("<git>", "</git>", "<git>\n", "\n</git>\n", "```sh\n", "Do so:", "@a.md", "✅ ", "| c | d |\n", " > "),
    *("Never push.", "Ask first.", "**Git**", "规则", "\u2028", "\x85", "\xa0", "\x0c"),
]


def assert_only_the_rule_goes(file, rule):
    def written(lines):
        untagged = (line.replace("<git>", "").replace("</git>", "") for line in lines)  # a tag may stay
        return [line for line in untagged if line.strip()]

    assert 0 <= rule.start < rule.end <= len(file.lines)
    assert rule.text.strip()
    rest = file.without([rule]).split("\n")
    assert written(rest) == written(file.lines[: rule.start] + file.lines[rule.end :])
    assert rest[: rule.start] == file.lines[: rule.start] or not file.lines[0]
    for other in file.rules:
        apart = other.end <= rule.start or rule.end <= other.start
        assert apart or rule.contains(other) or other.contains(rule)
