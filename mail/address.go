package mail

import (
	"io"
	"mime"
	netmail "net/mail"
	"regexp"
	"slices"
	"strings"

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

var headerDecoder = mime.WordDecoder{CharsetReader: func(label string, r io.Reader) (io.Reader, error) {
	return charset.NewReaderLabel(label, r)
}}

// decodeHeader undoes RFC 2047 encoding and returns one line of valid UTF-8.
func decodeHeader(value string) string {
	if decoded, err := headerDecoder.DecodeHeader(value); err == nil {
		value = decoded
	}
	return strings.Join(strings.Fields(strings.ToValidUTF8(value, "\uFFFD")), " ")
}

var looseAddress = regexp.MustCompile(`<\s*([^\s<>@,]+@[^\s<>@,]+)\s*>?|([^\s<>@,;:"()]+@[^\s<>@,;:"()]+)`)

// ParseAddresses reads a list of addresses. A broken entry costs only itself: losing the rest of a
// Cc list would make kvet claim that people were not copied.
func ParseAddresses(list string) []Address {
	var all []Address
	parser := netmail.AddressParser{WordDecoder: &headerDecoder}
	if parsed, err := parser.ParseList(list); err == nil {
		for _, a := range parsed {
			all = append(all, Address{Name: decodeHeader(a.Name), Email: a.Address})
		}
		return all
	}
	end := 0
	for _, at := range looseAddress.FindAllStringIndex(list, -1) {
		name := strings.Trim(decodeHeader(list[end:at[0]]), ` ,;"`)
		email := strings.Trim(list[at[0]:at[1]], "<> \t")
		all = append(all, Address{Name: name, Email: email})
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
