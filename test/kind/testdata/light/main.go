// Command light is a provider with only the standard library. Its webhook refuses each request with a word.
package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"net/http"
)

var word = "first"

func main() {
	health := flag.String("health-addr", ":9440", "")
	port := flag.Int("webhook-port", 9443, "")
	certs := flag.String("webhook-cert-dir", "/tmp/k8s-webhook-server/serving-certs", "")
	flag.Parse()

	http.HandleFunc("/readyz", func(http.ResponseWriter, *http.Request) {})
	http.HandleFunc("/validate", validate)
	go func() { log.Fatal(http.ListenAndServe(*health, nil)) }()
	log.Fatal(http.ListenAndServeTLS(fmt.Sprint(":", *port), *certs+"/tls.crt", *certs+"/tls.key", nil))
}

func validate(w http.ResponseWriter, r *http.Request) {
	var review struct{ Request struct{ UID, Name string } }
	if err := json.NewDecoder(r.Body).Decode(&review); err != nil || review.Request.Name == "" {
		http.Error(w, "this is no review of an object", http.StatusBadRequest)
		return
	}

	message := "light says " + word
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview",
		"response": {"uid": %q, "allowed": false, "status": {"message": %q}}}`, review.Request.UID, message)
}
