/* A \u escape in a string parses. */
#include <stdio.h>
#include <string.h>
#include "cJSON.h"

int main(void)
{
    cJSON *item = cJSON_Parse("\"caf\\u00e9\"");
    if (item == NULL || strcmp(item->valuestring, "caf\xc3\xa9") != 0)
    {
        fprintf(stderr, "wrong result: %s\n", item ? item->valuestring : "NULL");
        return 1;
    }
    return 0;
}
