package conform

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
)

func TestEachFormatFollowsItsRFC(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("a", 63)
	// Each list is split at spaces, and ␣ is a space within a value.
	for format, c := range map[string]struct{ valid, invalid string }{
		"date": {"2028-02-29 0000-01-01", "2030-02-29 2030-1-31 +030-01-31 2030-01-31T 20300131 2030-01-3١ 2030-13-01"},
		"time": {
			"17:00:00Z 17:00:00.123456789012z 00:00:00-00:00 23:59:60Z 00:29:60+00:30 23:29:60+23:30 00:29:60-23:30",
			"+1:00:00Z 01:+2:03Z -0:00:00Z 17:00:00 17:00Z 24:00:00Z 17:00:00,5Z 17:00:00.Z 17:00:00++1:00 17:00:00+24:00 22:59:60Z 23:59:60+01:00",
		},
		"date-time": {
			"2030-01-31T17:00:00Z 2030-01-31t17:00:00z 1998-12-31T23:59:60Z 1999-01-01T00:59:60+01:00",
			"2030-01-31␣17:00:00Z 2030-01-31T+7:00:00Z 2030-01-31T17:00:00 2030-02-30T17:00:00Z 1998-12-30T23:59:60Z 2030-01-31 2030-01-31T17:00:00+01",
		},
		"duration": {"P1Y2M3DT4H5M6S P2W PT36H P0D P1DT1S p1dt2h", "P PT P1 P1DT P1Y2D PT1H2S P1W2D PT0.5S P2D1Y P1H -P1D PT1ſ"},
		"email": {
			`a@b a.b+c@example.com "a␣b"@example.com "a\"b@"@example.com ""@example.com a@[192.0.2.1] a@[192.000.002.001] a@[ipv6:::1] a@[IPv6:::ffff:1.02.3.4]`,
			`@example.com a@ a a..b@c .a@c a@b. a@-b a@b_c é@b "é"@b "a"b"@c "a\"@c a␣b@c a@b,c@d A␣<a@b> a@[+1.2.3.4] a@[1.2.3.256] a@[::1] a@[x:y] ` +
				"a@[IPv6:1:2:3:4:5:6:7::] a@[IPv6:1.2.3.4] a@[IPv6::1.2.3.4] \"a\r\nb\"@c aa" + long + "@b",
		},
		"hostname": {"a 1a.example xn--bcher-kva.example 1.2.3.a " + long, "example.com. . a..b -a a- a_b bücher.example 192.0.2.1 a" + long + " " + strings.Repeat(long+".", 4) + "a"},
		"ipv4":     {"0.0.0.0 255.255.255.255", "+1.2.3.4 1.2.3.-0 01.2.3.4 1.2.3 1.2.3.256 1.2.3.4/8 ::ffff:1.2.3.4 0x1.2.3.4"},
		"ipv6":     {":: 2001:DB8::1 ::ffff:1.2.3.4 1:2:3:4:5:6:7::", "1.2.3.4 fe80::1%eth0 1::2::3 00001:: [::1] ::1/64 1:2:3:4:5:6:7:8:: ::1.02.3.4"},
		"uri": {
			"https://u:p@example.com:8/a;b?c=/?#d? urn:isbn:1 mailto:a@b a: file:///a http://[::1]:80 http://[v1.a:b] http://%41/ http://a:/",
			`http://a/b␣c http://a?b␣c /a //a 1a:b http://a/é http://a/%2 http://a?%zz http://a/<b> http://a\b http://a/{b} http://a/[b] ` +
				"http://a#b#c http://a:b/ http://a@b@c http://[1.2.3.4] http://[::1%25a] http://::1/ http://[::1]a a:b␣c",
		},
		"uri-reference": {"/a ../a:b //a ?a #a a:b", `a␣b :a 1:a \a é %`},
		"iri":           {"http://é.example/ü?\ue000#𝔞", "é é:a http://a/b␣c http://a/\ue000 http://a/\u202e http://a/\ufffe http://a/\u0085"},
		"iri-reference": {"é/ü #é", `é␣ü é\ü`},
		"uri-template":  {"/a/{b}{?c,d*}{+e:30} {a.b} {%41} é'{a}' a:{b} http://{host}:{port}", "{ } {} {a {a{b}} {a␣b} {a:0} {a:10000} {a..b} {a,} {a*:1} {-a} a␣b % ?{a"},
		"uuid":          {"123e4567-E89B-12d3-a456-426614174000", "123e4567e89b12d3a456426614174000 urn:uuid:123e4567-e89b-12d3-a456-426614174000 +23e4567-e89b-12d3-a456-426614174000"},
		"json-pointer":  {"/ /a~0b/~1/é␣", "a /~ /~2 #/a"},
		"semver":        {"1.0.0 1.0.0-0.a-b+001", "v1.0.0 1.0 01.0.0 1.0.0-01 1.0.0+ 1.0.0-a..b +1.0.0"},
		"regex":         {"^a+$", "( a**"},
	} {
		compiler := NewCompiler()
		if err := compiler.AddResource("remit:///s", map[string]any{"format": format}); err != nil {
			t.Fatal(err)
		}
		schema := compiler.MustCompile("remit:///s")
		for list, want := range map[string]bool{c.valid: true, c.invalid: false} {
			for text := range strings.SplitSeq(list, " ") {
				text = strings.ReplaceAll(text, "␣", " ")
				if err := schema.Validate(text); (err == nil) != want {
					t.Errorf("%s %q: valid is %t, but got %v", format, text, want, err)
				}
				if format != "regex" && format != "json-pointer" && schema.Validate(text+"\n") == nil {
					t.Errorf("%s takes %q with a line end after it", format, text)
				}
			}
		}
		if err := schema.Validate(true); err != nil {
			t.Errorf("%s says nothing of other types, but got %v", format, err)
		}
	}
}

// The reference is the ABNF of RFC 3986 as one regular expression, with the one IPv6 address that the pieces can make.
func TestURIsAgreeWithTheirGrammar(t *testing.T) {
	t.Parallel()
	chars := func(more string) string { return `([\w.~!$&'()*+,;=` + more + `-]|%[0-9A-Fa-f]{2})` }
	segments := `(/` + chars(":@") + `*)*`
	authority := `//(` + chars(":") + `*@)?(\[::1\]|` + chars("") + `*)(:\d*)?` + segments
	absolute := `/(` + chars(":@") + `+` + segments + `)?`
	tail := `(\?` + chars(":@/?") + `*)?(#` + chars(":@/?") + `*)?$`
	uri := regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]*:(` + authority + `|` + absolute + `|` + chars(":@") + `+` + segments + `)?` + tail)
	relative := regexp.MustCompile(`^(` + authority + `|` + absolute + `|` + chars("@") + `+` + segments + `)?` + tail)

	pieces := []string{"x:", "x://", "//", "/", "x", "1", ":", "@", "?", "#", "%", "%1f", "[::1]", "]", " ", "+"}
	random := rand.New(rand.NewPCG(3, 4))
	for range 30_000 {
		var text string
		for range random.IntN(7) {
			text += pieces[random.IntN(len(pieces))]
		}
		isURI := uri.MatchString(text)
		if (formats["uri"](text) == nil) != isURI || (formats["uri-reference"](text) == nil) != (isURI || relative.MatchString(text)) {
			t.Fatalf("%q: as a URI %v, and as a reference %v", text, formats["uri"](text), formats["uri-reference"](text))
		}
	}
}

func BenchmarkFormats(b *testing.B) {
	for format, text := range map[string]string{
		"uri": "http://a/" + strings.Repeat("%41a", 16_000), "uri-template": strings.Repeat("{a,b}", 12_800),
		"duration": "P" + strings.Repeat("1", 64_000) + "D", "time": "00:00:00." + strings.Repeat("1", 64_000) + "Z",
	} {
		b.Run(format, func(b *testing.B) {
			for b.Loop() {
				if err := formats[format](text); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
