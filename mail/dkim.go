package mail

import (
	"bytes"
	"crypto"
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	netmail "net/mail"
	"os"
	"slices"
	"strings"

	"github.com/emersion/go-msgauth/dkim"
)

// A Signer adds a DKIM signature to outgoing mail.
type Signer struct{ options dkim.SignOptions }

// NewSigner reads an RSA or Ed25519 key from a PEM file.
func NewSigner(keyFile, domain, selector string) (*Signer, error) {
	data, err := os.ReadFile(keyFile)
	if err != nil {
		return nil, err
	}
	block, _ := pem.Decode(data)
	if block == nil {
		return nil, fmt.Errorf("%s holds no key in PEM form", keyFile)
	}
	var key crypto.PrivateKey
	if block.Type == "RSA PRIVATE KEY" {
		key, err = x509.ParsePKCS1PrivateKey(block.Bytes)
	} else {
		key, err = x509.ParsePKCS8PrivateKey(block.Bytes)
	}
	signer, ok := key.(crypto.Signer)
	if err != nil || !ok {
		return nil, fmt.Errorf("%s holds no private key that can sign", keyFile)
	}
	return &Signer{dkim.SignOptions{
		Domain: domain, Selector: selector, Signer: signer,
		HeaderCanonicalization: dkim.CanonicalizationRelaxed, BodyCanonicalization: dkim.CanonicalizationRelaxed,
	}}, nil
}

func withCRLF(raw []byte) *bytes.Reader {
	raw = bytes.ReplaceAll(raw, []byte("\r\n"), []byte("\n"))
	return bytes.NewReader(bytes.ReplaceAll(raw, []byte("\n"), []byte("\r\n")))
}

// Sign returns the mail with its signature.
func (s *Signer) Sign(raw []byte) ([]byte, error) {
	var signed bytes.Buffer
	err := dkim.Sign(&signed, withCRLF(raw), &s.options)
	return signed.Bytes(), err
}

// LookupTXT asks the DNS for a name's TXT records.
type LookupTXT func(name string) ([]string, error)

// ErrTryLater is wrapped by an error of Authenticate that may pass, such as a DNS time-out.
var ErrTryLater = errors.New("the signature cannot be checked now")

// A Proof says who certainly wrote a mail.
type Proof struct {
	From string // as the From header has it: what a relay claims of the original sender proves nothing
	// Thread reports whether the signature also covers which mail this one answers.
	Thread bool
	// Digest is the same for every copy of the mail, whatever unsigned headers were changed.
	Digest string
}

// Authenticate checks that the mail has a valid DKIM signature of the domain of its From address, or
// of a parent domain, over its whole body. The library refuses signatures that cover only a part.
func Authenticate(raw []byte, lookup LookupTXT) (Proof, error) {
	m, err := netmail.ReadMessage(bytes.NewReader(raw))
	if err != nil {
		return Proof{}, err
	}
	// A signature covers the last header of a name, and a reader sees the first.
	for _, name := range []string{"From", "Date", "Subject", "Message-Id", "In-Reply-To", "Content-Type", "Content-Transfer-Encoding"} {
		if len(m.Header[name]) > 1 {
			return Proof{}, fmt.Errorf("it has more than one %s header", name)
		}
	}
	parser := netmail.AddressParser{WordDecoder: &headerDecoder}
	from, err := parser.Parse(m.Header.Get("From"))
	if err != nil {
		return Proof{}, fmt.Errorf("its From header: %w", err)
	}
	const mostSignatures = 8
	signatures, err := dkim.VerifyWithOptions(withCRLF(raw), &dkim.VerifyOptions{LookupTXT: lookup, MaxVerifications: mostSignatures})
	if err != nil && !errors.Is(err, dkim.ErrTooManySignatures) {
		return Proof{}, err
	}
	address := strings.ToLower(from.Address)
	problem := fmt.Errorf("it has no DKIM signature of the domain of %s", address)
	for _, s := range signatures {
		if !inDomain(address, strings.ToLower(s.Domain)) {
			continue
		}
		switch {
		case dkim.IsTempFail(s.Err):
			problem = fmt.Errorf("%w: %w", ErrTryLater, s.Err)
		case s.Err != nil:
			problem = s.Err
		case !covers(s, "Date"):
			problem = errors.New("its DKIM signature does not cover its date, so it could be replayed")
		default:
			return Proof{From: address, Thread: covers(s, "In-Reply-To"), Digest: replayDigest(address, m)}, nil
		}
	}
	return Proof{}, problem
}

// inDomain reports whether the address is in the domain or below it. A top-level domain vouches for nobody.
func inDomain(address, domain string) bool {
	if !strings.Contains(domain, ".") {
		return false
	}
	return strings.HasSuffix(address, "@"+domain) || strings.HasSuffix(address, "."+domain)
}

func covers(s *dkim.Verification, header string) bool {
	return slices.ContainsFunc(s.HeaderKeys, func(key string) bool { return strings.EqualFold(key, header) })
}

// replayDigest ignores white space, which a relaxed signature lets anyone change.
func replayDigest(from string, m *netmail.Message) string {
	var text bytes.Buffer
	_, _ = text.ReadFrom(m.Body) // from memory
	text.WriteString(from + m.Header.Get("Date"))
	return fmt.Sprintf("%x", sha256.Sum256(bytes.Join(bytes.Fields(text.Bytes()), nil)))
}
