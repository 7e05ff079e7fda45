package mail

import (
	"io"
	"mime"
	netmail "net/mail"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/emersion/go-message"
	"golang.org/x/net/html/charset"
)

// An Address is a person or a list.
type Address struct {
	Name  string `json:"name,omitempty"`
	Email string `json:"email"`
}

func (a Address) String() string {
	if a.Name == "" {
		return a.Email
	}
	return a.Name + " <" + a.Email + ">"
}

// Mailbox is the address in lower case and without a +suffix.
func (a Address) Mailbox() string {
	local, domain, _ := strings.Cut(strings.ToLower(a.Email), "@")
	local, _, _ = strings.Cut(local, "+")
	return local + "@" + domain
}

var (
	// localPart is RFC 5322's dot-atom without % and !, with which some servers route mail onward.
	localPart  = regexp.MustCompile("^[\\w#$&'*+/=?^`{|}~-]+(\\.[\\w#$&'*+/=?^`{|}~-]+)*$")
	domainName = regexp.MustCompile(`^([A-Za-z0-9]([A-Za-z0-9-]{0,61}[A-Za-z0-9])?\.)+[A-Za-z][A-Za-z0-9-]{0,61}[A-Za-z0-9]$`)
)

// Deliverable reports whether the address is well formed, and can stand in a header and in an SMTP command.
func (a Address) Deliverable() bool {
	const longest = 254 // RFC 5321
	local, domain, _ := strings.Cut(a.Email, "@")
	if len(a.Email) > longest || !localPart.MatchString(local) {
		return false
	}
	return domainName.MatchString(domain) || domain == "localhost"
}

var headerDecoder = mime.WordDecoder{CharsetReader: func(label string, r io.Reader) (io.Reader, error) {
	return charset.NewReaderLabel(label, r)
}}

// decodeHeader undoes RFC 2047 encoding and returns one line of valid UTF-8, without control characters.
func decodeHeader(value string) string {
	if decoded, err := headerDecoder.DecodeHeader(value); err == nil {
		value = decoded
	}
	return plainLine(value)
}

// plainLine turns all white space into single spaces, and other control characters into U+FFFD.
func plainLine(text string) string {
	text = strings.Join(strings.Fields(text), " ")
	return strings.Map(func(r rune) rune {
		// A terminal acts on the first kind, and the second makes text read backwards.
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			return unicode.ReplacementChar
		}
		return r
	}, strings.ToValidUTF8(text, "\uFFFD"))
}

var looseAddress = regexp.MustCompile(`<\s*([^\s<>@,]+@[^\s<>@,]+)\s*>?|([^\s<>@,;:"()]+@[^\s<>@,;:"()]+)`)

// ParseAddresses reads a list of addresses. A broken entry costs only itself: losing the rest of a
// Cc list would make kvet claim that people were not copied.
func ParseAddresses(list string) []Address {
	var all []Address
	parser := netmail.AddressParser{WordDecoder: &headerDecoder}
	if parsed, err := parser.ParseList(list); err == nil {
		for _, a := range parsed {
			all = append(all, Address{Name: decodeHeader(a.Name), Email: plainLine(a.Address)})
		}
		return all
	}
	end := 0
	for _, at := range looseAddress.FindAllStringIndex(list, -1) {
		name := strings.Trim(decodeHeader(list[end:at[0]]), ` ,;"`)
		email := strings.Trim(list[at[0]:at[1]], "<> \t")
		all = append(all, Address{Name: name, Email: plainLine(email)})
		end = at[1]
	}
	return all
}

func headerAddresses(h *message.Header, key string) []Address {
	var all []Address
	for _, value := range h.Values(key) {
		all = append(all, ParseAddresses(value)...)
	}
	return all
}

// sender undoes what the b4 relay and DMARC-minded lists do to From.
func sender(h *message.Header) Address {
	from := headerAddresses(h, "From")
	if len(from) == 0 {
		return Address{}
	}
	if strings.Contains(from[0].Name, " via ") {
		for _, key := range []string{"X-Original-From", "Reply-To"} {
			if original := headerAddresses(h, key); len(original) > 0 {
				return original[0]
			}
		}
	}
	return from[0]
}

var endorsement = regexp.MustCompile(`(?im)^[ \t]*(?:signed-off|acked|reviewed)-by:(.*)$`)

// Endorsers returns the addresses that signed off, acked or reviewed a commit message.
func Endorsers(description string) []string {
	var all []string
	for _, m := range endorsement.FindAllStringSubmatch(description, -1) {
		for _, a := range ParseAddresses(m[1]) {
			all = append(all, a.Email)
		}
	}
	return all
}

// Distinct returns the addresses, each mailbox once, and none of those to leave out.
func Distinct(addresses []Address, leaveOut ...Address) []Address {
	seen := map[string]bool{}
	for _, a := range leaveOut {
		seen[a.Mailbox()] = true
	}
	return slices.DeleteFunc(slices.Clone(addresses), func(a Address) bool {
		duplicate := seen[a.Mailbox()]
		seen[a.Mailbox()] = true
		return duplicate
	})
}
