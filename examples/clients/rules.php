<?php
// Prints a dataset's rules, a page at a time. It needs the soap extension.
// Usage: FEDMINE_PASSWORD=... php rules.php URL USER DATASET

[, $url, $user, $dataset] = $argv;
$service = new SoapClient("$url?wsdl", [
    'login' => $user,
    'password' => getenv('FEDMINE_PASSWORD'),
    'features' => SOAP_SINGLE_ELEMENT_ARRAYS, // or a list of one item is no array
    'cache_wsdl' => WSDL_CACHE_MEMORY,
]);

try {
    $page = $service->MineRules([
        'dataset' => $dataset, 'minSupport' => '0.02', 'minConfidence' => '0.6', 'pageSize' => 20,
    ])->result;
    while ($page !== null) {
        foreach ($page->rule ?? [] as $rule) {
            printf("%s => %s (%d)\n",
                implode(', ', $rule->antecedent), implode(', ', $rule->consequent), $rule->count);
        }
        $page = isset($page->nextPage) ? $service->GetPage(['token' => $page->nextPage])->result : null;
    }
} catch (SoapFault $fault) {
    fprintf(STDERR, "%s: %s\n", $fault->detail->Problem->code ?? $fault->faultcode, $fault->getMessage());
    exit(1);
}
