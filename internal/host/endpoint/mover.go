package endpoint

import (
	"fmt"
	"strings"

	"github.com/tilt-prepare/tilt-prepare/internal/sys/digest"
)

// moverImports follows a file's package clause, on the same line.
const moverImports = `; import (MOVER_net "net"; MOVER_reflect "reflect"; MOVER_strconv "strconv")`

// moverSource goes at the end of a file whose servers are moved, and so shares its build constraints. It must compile
// with any `go` line, and with any version of controller-runtime.
const moverSource = `

func MOVER_port(port int) int {
	if moved, found := (%#v)[port]; found {
		return moved
	}
	return port
}

func MOVER_host(host string) string {
	if %t && (host == "" || host == "0.0.0.0" || host == "::") {
		return "127.0.0.1"
	}
	return host
}

func MOVER_address(address string) string {
	host, number, _ := MOVER_net.SplitHostPort(address)
	port, err := MOVER_strconv.Atoi(number)
	if err != nil {
		return address
	}
	if port = MOVER_port(port); port >= %d && port < %d {
		host = MOVER_host(host)
	}
	return MOVER_net.JoinHostPort(host, MOVER_strconv.Itoa(port))
}

func MOVER_options(given interface{}) interface{} {
	options := MOVER_reflect.New(MOVER_reflect.TypeOf(given)).Elem()
	options.Set(MOVER_reflect.ValueOf(given))
	if field := options.FieldByName("Port"); field.IsValid() {
		field.SetInt(int64(MOVER_port(int(field.Int()))))
	}
	if field := options.FieldByName("Host"); field.IsValid() {
		field.SetString(MOVER_host(field.String()))
	}
	if field := options.FieldByName("HealthProbeBindAddress"); field.IsValid() {
		field.SetString(MOVER_address(field.String()))
	}
	metrics := options.FieldByName("MetricsBindAddress")
	if field := options.FieldByName("Metrics"); field.Kind() == MOVER_reflect.Struct {
		metrics = field.FieldByName("BindAddress")
	}
	if metrics.IsValid() && MOVER_port(8080) != 8080 && metrics.String() == "" {
		metrics.SetString(":8080")
	}
	if metrics.IsValid() {
		metrics.SetString(MOVER_address(metrics.String()))
	}
	return options.Interface()
}
`

// mover is the code that changes where servers listen. It sees only the values that they are given, so the same number
// stays as it is for all other uses.
type mover struct {
	// ports maps a port in the pod to the one on the host.
	ports map[int]int
	// toLoopback keeps a server that would listen on all addresses to loopback.
	toLoopback bool
}

// edits returns the edits that pass the servers' values through the mover.
func (m mover) edits(s source, servers []server) (edits []edit) {
	hasMover := map[string]bool{}
	for _, each := range servers {
		// Each file has a mover of its own, and a package may have several files.
		path := each.start.Filename
		prefix := "tiltprepare" + digest.Of(path)[:6]
		if !hasMover[path] {
			hasMover[path] = true
			code := fmt.Sprintf(moverSource, m.ports, m.toLoopback, firstPort, firstPort+portCount)
			edits = append(edits,
				edit{path, each.packageEnd.Offset, 0, strings.ReplaceAll(moverImports, "MOVER", prefix)},
				edit{path, len(s.files[path]), 0, strings.ReplaceAll(code, "MOVER", prefix)})
		}

		closing := ")"
		if each.form == asOptions {
			closing += ".(" + each.library + ".Options)"
		}
		edits = append(edits,
			edit{path, each.start.Offset, 0, prefix + "_" + string(each.form) + "("}, edit{path, each.end.Offset, 0, closing})
	}
	return edits
}
