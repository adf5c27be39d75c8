// Command controller stands in for a controller on the host. It writes what it was given to the file in $REPORT.
package main

import (
	"encoding/json"
	"flag"
	"log"
	"net/http"
	"os"
)

func main() {
	health := flag.String("health-addr", "", "")
	port := flag.String("webhook-port", "", "")
	certs := flag.String("webhook-cert-dir", "", "")
	flag.Bool("leader-elect", true, "")
	flag.String("config", "", "")
	crash := flag.Bool("crash", false, "")
	flag.Parse()
	if *crash {
		log.Fatal("told to crash")
	}
	report, _ := json.Marshal(struct{ Args, Env []string }{os.Args[1:], os.Environ()})
	if err := os.WriteFile(os.Getenv("REPORT"), report, 0o600); err != nil {
		log.Fatal(err)
	}
	http.HandleFunc("/", func(http.ResponseWriter, *http.Request) {})
	go func() { log.Fatal(http.ListenAndServe(*health, nil)) }()
	log.Fatal(http.ListenAndServeTLS("127.0.0.1:"+*port, *certs+"/tls.crt", *certs+"/tls.key", nil))
}
