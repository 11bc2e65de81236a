# Builds the demo's repository in the current folder. One commit renames a tool and misses two
# of its three callers. The check does not notice, and the nightly job has failed ever since.

commit() {
    git add --all
    git -c user.name=demo -c user.email=demo@localhost commit --quiet --message "$1"
}

git init --quiet
git symbolic-ref HEAD refs/heads/main
mkdir tools jobs data

printf '%s\n' 'eu 120' 'us 80' 'eu 45' > data/orders.txt
cat > tools/sum_orders.sh <<'END'
# Prints the total of one region's orders.
total=0
while read -r region amount; do
    if [ "$region" = "$1" ]; then total=$((total + amount)); fi
done < data/orders.txt
echo "$total"
END
echo 'test "$(sh tools/sum_orders.sh eu)" -ge 165' > jobs/health.sh
echo 'sh jobs/health.sh' > check.sh
printf '%s\n' '[repo]' 'check = "sh check.sh"' > mendloop.toml
commit "Add the orders and a tool that sums them"

for region in eu us; do
    printf '%s\n' "total=\$(sh tools/sum_orders.sh $region) || exit 1" "echo \"$region: \$total\"" > "jobs/report_$region.sh"
done
echo 'sh jobs/report_eu.sh && sh jobs/report_us.sh' > jobs/nightly.sh
echo '0 2 * * * sh jobs/nightly.sh' > crontab
commit "Schedule the nightly report"

echo 'us 15' >> data/orders.txt
commit "Import Monday's orders"

git mv tools/sum_orders.sh tools/order_total.sh
echo 'test "$(sh tools/order_total.sh eu)" -ge 165' > jobs/health.sh
commit "Rename sum_orders to order_total"

for day in Tuesday Wednesday Thursday Friday; do
    echo 'eu 10' >> data/orders.txt
    commit "Import $day's orders"
done
echo 'Sums orders by region, every night.' > README.md
commit "Add a README"
