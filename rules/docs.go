package rules

var _ = register(&Rule{
	Name:    "docs",
	Summary: "Sphinx has a new warning",
	Doc: `Finds what Sphinx newly says of a changed page, of the pages that include a
changed kernel-doc comment, and of those that refer to a page or a label that
has gone. A page that is in no toctree counts.

Why: "make htmldocs" is part of linux-next's daily build, and each new warning
gets a mail.

Fix: what Sphinx says.

Cannot see: a label or a C declaration that two pages both have, as each page is
built alone. It is only ever a warning.`,
	DependsOnBase:      true,
	MessageNamesSymbol: true,
	check:              warningsOf("docs"),
	fault:              sameWarning,
	rank:               25,
})
