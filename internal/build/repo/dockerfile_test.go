package repo

import (
	"reflect"
	"testing"
)

func TestParse(t *testing.T) {
	stages, err := ParseDockerfile([]byte("ARG BASE=golang\r\nfrom $BASE AS build\r\nARG package=./cmd/one\r\nARG ARCH\r\n" +
		"RUN --mount=type=cache,target=/go GOARCH=$ARCH go build \\\r\n  # a comment\r\n  -ldflags \"-s -w\" ${package}\r\n" +
		"FROM scratch\r\nENV A=1 B=\"two words\"\r\nENV OLD form\r\nCOPY --from=build /manager /$A\r\nENTRYPOINT [\"/manager\", \"run\"]\r\n"))

	want := []Stage{{
		{2, "FROM", []string{}, []string{"golang", "AS", "build"}},
		{3, "ARG", []string{}, []string{"package=./cmd/one"}},
		{4, "ARG", []string{}, []string{"ARCH"}},
		{5, "RUN", []string{"--mount=type=cache,target=/go"}, []string{"GOARCH=", "go", "build", "-ldflags", "-s -w", "./cmd/one"}},
	}, {
		{8, "FROM", []string{}, []string{"scratch"}},
		{9, "ENV", []string{}, []string{"A=1", "B=two words"}},
		{10, "ENV", []string{}, []string{"OLD=form"}},
		{11, "COPY", []string{"--from=build"}, []string{"/manager", "/1"}},
		{12, "ENTRYPOINT", []string{}, []string{"/manager", "run"}},
	}}
	if err != nil || !reflect.DeepEqual(stages, want) {
		t.Errorf("got %v, %v\nwant %v", stages, err, want)
	}
}
