package redact

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
)

// fingerprint recognises a secret in a text, and does not hold it.
type fingerprint struct {
	// Start is a hash of its first longLength bytes. It rules out most places in a text at little cost.
	Start  uint32 `json:"start"`
	Length int    `json:"length"`
	Digest string `json:"digest"`
}

func fingerprintOf(form string) fingerprint {
	var window uint64
	for _, b := range []byte(form[:min(len(form), longLength)]) {
		window = window<<8 | uint64(b)
	}
	return fingerprint{hashOfStart(window), len(form), digest.Bytes([]byte(form))}
}

// startBits is the size of a fingerprint's Start.
const startBits = 20

// hashOfStart hashes eight bytes by multiplying them with the golden ratio, as Knuth does.
func hashOfStart(window uint64) uint32 {
	return uint32(window * 0x9e3779b97f4a7c15 >> (64 - startBits))
}

// Masker masks a fixed set of secrets. Its time grows with the text, and hardly with the number of long secrets.
type Masker struct {
	short []string
	// hasStart has a bit for each Start that lengths has. lengths lists those of the secrets with that Start.
	hasStart []uint64
	lengths  map[uint32][]int
	digests  map[string]bool
	// longest is the length of the longest secret.
	longest int
}

func newMasker(short []string, long []fingerprint) *Masker {
	m := &Masker{short: short, lengths: map[uint32][]int{}, digests: map[string]bool{}, longest: longLength}
	if len(long) > 0 {
		m.hasStart = make([]uint64, 1<<startBits/64)
	}
	for _, each := range long {
		if each.Start >= 1<<startBits || each.Length < longLength {
			continue // The file that it comes from is damaged.
		}
		m.hasStart[each.Start/64] |= 1 << (each.Start % 64)
		if !slices.Contains(m.lengths[each.Start], each.Length) {
			m.lengths[each.Start] = append(m.lengths[each.Start], each.Length)
		}
		m.digests[each.Digest], m.longest = true, max(m.longest, each.Length)
	}
	return m
}

// Hide returns free text with the secrets masked.
func (m *Masker) Hide(text string) string {
	found := m.find(text)
	if len(found) == 0 {
		return text
	}

	var hidden strings.Builder
	done := 0
	for _, each := range found {
		hidden.WriteString(text[done:each.start])
		hidden.WriteString(Mask)
		done = each.end
	}
	hidden.WriteString(text[done:])
	return hidden.String()
}

// span is a range of a text's bytes.
type span struct{ start, end int }

// find returns the places of the secrets in a text, in order. Secrets that overlap have one place.
func (m *Masker) find(text string) (merged []span) {
	found := append(m.findLong(text), m.findShort(text)...)
	slices.SortFunc(found, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	for _, each := range found {
		if last := len(merged) - 1; last >= 0 && each.start < merged[last].end {
			merged[last].end = max(merged[last].end, each.end)
		} else {
			merged = append(merged, each)
		}
	}
	return merged
}

func (m *Masker) findLong(text string) (found []span) {
	if m.hasStart == nil {
		return nil
	}

	var window uint64
	for i := range len(text) {
		window = window<<8 | uint64(text[i])
		start, hash := i+1-longLength, hashOfStart(window)
		if start < 0 || m.hasStart[hash/64]&(1<<(hash%64)) == 0 {
			continue
		}
		for _, length := range m.lengths[hash] {
			if end := start + length; end <= len(text) && m.digests[digest.Bytes([]byte(text[start:end]))] {
				found = append(found, span{start, end})
			}
		}
	}
	return found
}

func (m *Masker) findShort(text string) (found []span) {
	for _, secret := range m.short {
		for from := 0; ; {
			offset := strings.Index(text[from:], secret)
			if offset < 0 {
				break
			}
			start, end := from+offset, from+offset+len(secret)
			if !endsInName(text[:start]) && !startsInName(text[end:]) {
				found = append(found, span{start, end})
			}
			from = start + 1
		}
	}
	return found
}

// endsInName reports whether a word that follows a text would be part of a longer name or path.
func endsInName(text string) bool {
	// An escape such as \n ends in a letter, and stands for a space.
	isEscape := len(text) >= 2 && text[len(text)-2] == '\\'
	return text != "" && isPartOfName(text[len(text)-1]) && !isEscape
}

// startsInName is endsInName for the text after a word. A full stop may only end the sentence.
func startsInName(text string) bool {
	text = strings.TrimLeft(text, ".")
	return text != "" && isPartOfName(text[0])
}

func isPartOfName(b byte) bool {
	const partsOfNames = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./"
	return strings.IndexByte(partsOfNames, b) >= 0
}
