// Command tiny stands in for a controller where a test is about what surrounds it.
package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
)

var word = "first"

func main() {
	health := flag.String("health-addr", ":9440", "")
	port := flag.Int("webhook-port", 9443, "")
	certs := flag.String("webhook-cert-dir", "", "")
	flag.Bool("leader-elect", false, "")
	flag.Parse()
	if word == "crash" {
		panic("tiny was told to crash")
	}
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGUSR1)
	fmt.Printf("tiny says %s as user %d with %v\n", word, os.Getuid(), flag.Args())
	if key, err := os.ReadFile(os.Getenv("KEY_FILE")); err == nil {
		fmt.Printf("key of %d bytes: %s\n", len(key), key)
	}
	if child := exec.Command("sleep", "600"); child.Start() == nil {
		fmt.Printf("tiny has the child %d\n", child.Process.Pid)
	}
	http.HandleFunc("/readyz", func(http.ResponseWriter, *http.Request) {})
	http.HandleFunc("/word", func(w http.ResponseWriter, _ *http.Request) {
		answer := word
		fmt.Fprint(w, answer)
	})
	http.HandleFunc("/convert", convert)
	go func() { log.Fatal(http.ListenAndServe(*health, nil)) }()
	if *certs != "" {
		go func() {
			log.Fatal(http.ListenAndServeTLS(fmt.Sprint("127.0.0.1:", *port), *certs+"/tls.crt", *certs+"/tls.key", nil))
		}()
	}
	for received := range signals {
		fmt.Println("tiny got", received)
		if received == syscall.SIGTERM {
			return
		}
	}
}

func convert(w http.ResponseWriter, r *http.Request) {
	var review struct {
		Request struct {
			UID, DesiredAPIVersion string
			Objects                []map[string]any
		}
	}
	if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	for _, object := range review.Request.Objects {
		object["apiVersion"], object["convertedTo"] = review.Request.DesiredAPIVersion, review.Request.DesiredAPIVersion
	}
	objects, _ := json.Marshal(review.Request.Objects)
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"apiVersion": "apiextensions.k8s.io/v1", "kind": "ConversionReview",
		"response": {"uid": %q, "result": {"status": "Success"}, "convertedObjects": %s}}`, review.Request.UID, objects)
}
